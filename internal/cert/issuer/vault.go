package issuer

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"path"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/vault"
)

// ReasonVaultVerified means that a vault issuer's server is unsealed and accepts the login.
const ReasonVaultVerified = "VaultVerified"

// vaultInterval is how often a Vault server that works is asked whether it still does.
const vaultInterval = 30 * time.Second

func (s *setup) buildVault(ctx context.Context, issuer *Issuer) error {
	config, err := s.vaultConfig(ctx, issuer.Spec.Vault)
	if err != nil {
		return err
	}
	// The client in use keeps its token.
	if old := s.Current(s.object.key()); old != nil && old.Revision == s.revision() {
		issuer.Vault = old.Vault
	} else if issuer.Vault, err = vault.New(config); err != nil {
		return fault.NeedsPerson(ReasonInvalidConfig, "%w", err)
	}
	if s.ReadOnly {
		return nil
	}
	return issuer.Vault.Verify(ctx)
}

func (s *setup) vaultConfig(ctx context.Context, spec *certmanager.Vault) (c vault.Config, err error) {
	read := func(ref *certmanager.SecretKey, defaultKey string) []byte {
		if ref == nil || ref.Name == "" || err != nil {
			return nil
		}
		var value []byte
		value, err = s.reader.Value(ctx, s.namespace, certmanager.SecretKey{Name: ref.Name, Key: cmp.Or(ref.Key, defaultKey)})
		s.inputs.Write(value)
		return value
	}
	c = vault.Config{Spec: spec, Egress: s.egress(), CABundle: slices.Concat(spec.CABundle, read(spec.CABundleSecretRef, tlssecret.KeyCA))}
	certificateRef, keyRef := spec.ClientCertSecretRef, spec.ClientKeySecretRef
	var credential []byte
	c.Credential = func(context.Context) (secret.Text, error) { return secret.New(string(credential)), nil }
	switch auth := spec.Auth; {
	case auth.TokenSecretRef != nil:
		credential = read(auth.TokenSecretRef, "token")
	case auth.AppRole != nil:
		credential = read(&auth.AppRole.SecretRef, "")
	case auth.ClientCertificate != nil:
		if name := auth.ClientCertificate.SecretName; name != "" {
			certificateRef, keyRef = &certmanager.SecretKey{Name: name}, &certmanager.SecretKey{Name: name}
		}
	case auth.Kubernetes != nil && auth.Kubernetes.ServiceAccountRef != nil:
		c.Credential = s.serviceAccountToken(auth.Kubernetes.ServiceAccountRef, spec.Server)
	case auth.Kubernetes != nil:
		credential = read(auth.Kubernetes.SecretRef, corev1.ServiceAccountTokenKey)
	case auth.AWS != nil:
		return c, fault.NeedsPerson(ReasonUnsupported, "signpost has no aws login to Vault; use tokenSecretRef, appRole, clientCertificate or kubernetes")
	default:
		return c, fault.NeedsPerson(ReasonInvalidConfig, "vault.auth needs one of tokenSecretRef, appRole, clientCertificate and kubernetes")
	}
	certificate, key := read(certificateRef, corev1.TLSCertKey), read(keyRef, corev1.TLSPrivateKeyKey)
	if err != nil || certificate == nil && key == nil {
		return c, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return c, fault.NeedsPerson(ReasonInvalidKeyPair, "the client certificate for Vault and its key do not parse, or are no pair")
	}
	c.ClientCertificate = &pair
	return c, nil
}

// serviceAccountToken asks the API server for a short-lived token. Its audiences
// name the issuer, so that Vault's role can refuse tokens that were made for another.
func (s *setup) serviceAccountToken(ref *certmanager.ServiceAccountRef, server string) func(context.Context) (secret.Text, error) {
	api, namespace := s.api, s.namespace
	audiences := slices.Concat(ref.Audiences, []string{"vault://" + path.Join(s.object.GetNamespace(), s.object.GetName()), server})
	return func(ctx context.Context) (token secret.Text, err error) {
		request := authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences, ExpirationSeconds: new(int64(600))}}
		body, err := json.Marshal(request)
		if err != nil {
			return token, err
		}
		result := api.Post().AbsPath("/api/v1").Namespace(namespace).Resource("serviceaccounts").Name(ref.Name).SubResource("token").
			SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(body).Do(ctx)
		if err = result.Error(); apierrors.IsForbidden(err) {
			return token, fault.TryAgain(vault.ReasonError, "signpost's service account needs the right to create serviceaccounts/token for %s/%s", namespace, ref.Name)
		} else if err != nil {
			return token, fault.TryAgain(vault.ReasonError, "cannot get a token of the service account %s/%s: %w", namespace, ref.Name, err)
		}
		body, _ = result.Raw()
		err = json.Unmarshal(body, &request)
		return secret.New(request.Status.Token), err
	}
}
