package vault

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
)

// session keeps the token of the last login, so that each certificate does not leave a lease behind.
type session struct {
	// turn guards the rest, and is held across a login.
	turn  chan struct{}
	token secret.Text
	until time.Time
}

// loginError says nothing about the request that the login was for.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

// withToken calls do, and once more after a new login if Vault refuses the token.
func (c *Client) withToken(ctx context.Context, do func(secret.Text) error) error {
	token, err := c.token(ctx)
	if err != nil {
		return err
	}
	if err = do(token); statusOf(err) != http.StatusForbidden || c.Spec.Auth.TokenSecretRef != nil {
		return err
	}
	if token, err = c.tokenOtherThan(ctx, token); err != nil {
		return err
	}
	return do(token)
}

func (c *Client) token(ctx context.Context) (secret.Text, error) {
	return c.tokenOtherThan(ctx, secret.Text{})
}

func (c *Client) tokenOtherThan(ctx context.Context, refused secret.Text) (secret.Text, error) {
	if c.Spec.Auth.TokenSecretRef != nil {
		return c.Credential(ctx)
	}
	s := &c.session
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return secret.Text{}, ctx.Err()
	}
	if time.Now().Before(s.until) && s.token.Reveal() != refused.Reveal() {
		return s.token, nil
	}
	s.until = time.Time{}
	token, lease, err := c.login(ctx)
	if err != nil {
		return token, loginError{fmt.Errorf("logging in: %w", err)}
	}
	// Logging in at least each hour shows soon when the credentials have stopped working.
	s.token, s.until = token, time.Now().Add(min(cmp.Or(lease*2/3, time.Hour), time.Hour))
	return token, nil
}

func (c *Client) login(ctx context.Context) (token secret.Text, lease time.Duration, err error) {
	credential, err := c.Credential(ctx)
	if err != nil {
		return token, 0, err
	}
	var mount string
	var body map[string]string
	switch auth := c.Spec.Auth; {
	case auth.AppRole != nil:
		mount, body = cmp.Or(auth.AppRole.Path, "approle"), map[string]string{"role_id": auth.AppRole.RoleID, "secret_id": credential.Reveal()}
	case auth.ClientCertificate != nil:
		mount, body = cmp.Or(auth.ClientCertificate.MountPath, "cert"), map[string]string{"name": auth.ClientCertificate.Name}
	default:
		mount, body = cmp.Or(auth.Kubernetes.MountPath, "kubernetes"), map[string]string{"role": auth.Kubernetes.Role, "jwt": credential.Reveal()}
	}
	// A mount is given by its name, or by its whole path.
	if mount = strings.Trim(mount, "/ "); !strings.HasPrefix(mount, "v1/") {
		mount = path.Join("v1/auth", strings.TrimPrefix(mount, "auth/"))
	}
	var reply struct {
		Auth struct {
			Token string `json:"client_token"`
			Lease int32  `json:"lease_duration"`
		}
	}
	if err = c.call(ctx, http.MethodPost, mount+"/login", c.header(secret.Text{}), body, &reply); err == nil && reply.Auth.Token == "" {
		err = fault.NeedsPerson(ReasonError, "Vault gave no token")
	}
	return secret.New(reply.Auth.Token), time.Duration(reply.Auth.Lease) * time.Second, err
}
