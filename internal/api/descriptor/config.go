// Package descriptor holds the table of the kinds of provider, with one file for
// each row. Flags and variables, ours or external-dns's, become a DNSProvider's
// spec, and a spec or an issuer's solver becomes a provider.
package descriptor

import (
	"fmt"
	"io"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// DefaultName is the name of the provider that flags and variables describe.
const DefaultName = "default"

// Reasons why a provider cannot be made.
const (
	// ReasonInvalidProvider means that a provider's configuration is wrong.
	ReasonInvalidProvider = "InvalidProvider"
	// ReasonSecretUnavailable means that a credential's Secret, key or file is missing or may not be read.
	ReasonSecretUnavailable = "SecretUnavailable"
)

// maxFile is the largest credential file in bytes, as it is the largest Secret.
const maxFile = 1 << 20

// Secrets gives the value behind a reference.
type Secrets func(dnsprovider.SecretRef) (secret.Text, error)

// Config describes a provider: its spec, and the credentials that came from flags, variables or files.
type Config struct {
	Name string
	Spec dnsprovider.Spec
	// Credentials is by the key of the reference; see AddCredential.
	Credentials map[string]Credential
	// KeepZone, if set, narrows the zones by a rule that a spec cannot state.
	KeepZone func(provider.Info) bool
}

// Credential is a value, or the file that holds it.
type Credential struct {
	Value secret.Text
	// File wins over Value. It is read again while signpost runs.
	File string
}

// Given reports whether there is a value or a file.
func (c Credential) Given() bool { return c.File != "" || !c.Value.Empty() }

// AddCredential keeps a credential under key and returns the reference to put into the
// spec, or nil if the credential is not given.
func (c *Config) AddCredential(key string, credential Credential) *dnsprovider.SecretRef {
	if !credential.Given() {
		return nil
	}
	if c.Credentials == nil {
		c.Credentials = map[string]Credential{}
	}
	c.Credentials[key] = credential
	return &dnsprovider.SecretRef{Name: "dns-" + c.Name, Key: key}
}

// valueOrFile reads a variable that holds a credential, or "file:PATH".
func valueOrFile(text string) Credential {
	if path, ok := strings.CutPrefix(strings.TrimSpace(text), "file:"); ok {
		return Credential{File: path}
	}
	return Credential{Value: secret.New(text)}
}

// trustCAFile is the TLS settings that trust the certificates in caFile, or nil without a file.
func (c *Config) trustCAFile(caFile string) *dnsprovider.TLS {
	if ca := c.AddCredential("ca.crt", Credential{File: caFile}); ca != nil {
		return &dnsprovider.TLS{CASecretRef: ca}
	}
	return nil
}

// ReadsFiles reports whether a credential can change while signpost runs.
func (c *Config) ReadsFiles() bool {
	for _, credential := range c.Credentials {
		if credential.File != "" {
			return true
		}
	}
	return false
}

// Secret reads the credential that a reference in c.Spec stands for.
func (c *Config) Secret(ref dnsprovider.SecretRef) (secret.Text, error) {
	credential := c.Credentials[ref.Key]
	if credential.File == "" {
		return credential.Value, nil
	}
	value, err := readFile(credential.File)
	if err != nil {
		return value, fault.NeedsPerson(ReasonSecretUnavailable, "cannot read the %s: %w", ref.Key, err)
	}
	return value, nil
}

func readFile(path string) (secret.Text, error) {
	file, err := os.Open(path)
	if err != nil {
		return secret.Text{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	value := secret.New(string(data))
	switch {
	case err != nil:
		return secret.Text{}, err
	case len(data) > maxFile:
		return secret.Text{}, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	case value.Empty():
		return secret.Text{}, fmt.Errorf("%s is empty", path)
	}
	return value, nil
}

// Object is the DNSProvider that would replace c. It holds no credential: its
// references name a Secret that the user must make.
func (c *Config) Object() *dnsprovider.DNSProvider {
	return &dnsprovider.DNSProvider{
		TypeMeta:   metav1.TypeMeta{APIVersion: dnsprovider.GroupVersion.String(), Kind: dnsprovider.Kind.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: c.Name},
		Spec:       *c.Spec.DeepCopy(),
	}
}
