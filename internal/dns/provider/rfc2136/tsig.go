package rfc2136

import (
	"cmp"
	"crypto/hmac"
	"crypto/md5"  //nolint:gosec // HMAC-MD5 is the default of cert-manager's solver, and of old keys.
	"crypto/sha1" //nolint:gosec // Likewise chosen by the user's key.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/secret"
)

// key is a TSIG key. It is a dns.TsigProvider because the library's own has dropped MD5.
type key struct {
	name, algorithm string
	// mac holds the secret in a closure, where no formatting verb can reach it.
	mac func() hash.Hash
}

// parseKey returns nil where no key is configured.
func parseKey(name, algorithm string, encoded secret.Text) (*key, error) {
	name = strings.TrimSpace(name)
	switch _, valid := dns.IsDomainName(name); {
	case name == "" && encoded.Empty():
		return nil, nil //nolint:nilnil // Unsigned updates are allowed.
	case name == "":
		return nil, errors.New("the TSIG secret has no key name")
	case !valid:
		return nil, errors.New("the TSIG key name is not a valid DNS name")
	case encoded.Empty():
		return nil, fmt.Errorf("the TSIG key %q has no secret", name)
	}
	// Key files show the secret in quotes, and break a long one with spaces.
	text := strings.Join(strings.Fields(strings.Trim(encoded.Reveal(), `"';`)), "")
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil, fmt.Errorf("the secret of TSIG key %q is not base64", name)
	}
	wireName, newHash := lookupAlgorithm(algorithm)
	if newHash == nil {
		return nil, fmt.Errorf("the TSIG algorithm %q is not one of hmac-sha256, -sha512, -sha384, -sha224, -sha1 and -md5", algorithm)
	}
	return &key{name: dns.CanonicalName(name), algorithm: wireName, mac: func() hash.Hash { return hmac.New(newHash, raw) }}, nil
}

func lookupAlgorithm(text string) (string, func() hash.Hash) {
	text, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(text)), ".")
	switch strings.TrimLeft(strings.TrimPrefix(cmp.Or(text, "sha256"), "hmac"), "-_") {
	case "md5":
		return "hmac-md5.sig-alg.reg.int.", md5.New
	case "sha1":
		return dns.HmacSHA1, sha1.New
	case "sha224":
		return dns.HmacSHA224, sha256.New224
	case "sha256":
		return dns.HmacSHA256, sha256.New
	case "sha384":
		return dns.HmacSHA384, sha512.New384
	case "sha512":
		return dns.HmacSHA512, sha512.New
	}
	return "", nil
}

// Generate implements dns.TsigProvider.
func (k *key) Generate(msg []byte, _ *dns.TSIG) ([]byte, error) {
	h := k.mac()
	h.Write(msg)
	return h.Sum(nil), nil
}

// Verify implements dns.TsigProvider.
func (k *key) Verify(msg []byte, t *dns.TSIG) error {
	want, _ := k.Generate(msg, t)
	if got, err := hex.DecodeString(t.MAC); err != nil || !hmac.Equal(got, want) {
		return dns.ErrSig
	}
	return nil
}

// maxUnsigned is how many messages in a row of one transfer may be unsigned (RFC 8945, 5.3.1).
const maxUnsigned = 99

// verifier checks the messages of one reply. Each signature also covers the one before it and the unsigned messages since.
type verifier struct {
	*key
	// mac is the last signature, in hexadecimal; at first the request's.
	mac     string
	started bool
	// uncovered holds the messages since then, and unsigned counts them.
	uncovered []byte
	unsigned  int
}

func (v *verifier) check(m *dns.Msg, raw []byte) error {
	if m.IsTsig() == nil && v.started && v.unsigned < maxUnsigned {
		v.uncovered, v.unsigned = append(v.uncovered, raw...), v.unsigned+1
		return nil
	}
	if err := dns.TsigVerifyWithProvider(raw, v, v.mac, v.started); err != nil {
		return err
	}
	*v = verifier{key: v.key, mac: m.IsTsig().MAC, started: true}
	return nil
}

// Verify implements dns.TsigProvider. The library's msg starts with the last signature and its length.
func (v *verifier) Verify(msg []byte, t *dns.TSIG) error {
	return v.key.Verify(slices.Insert(msg, 2+len(v.mac)/2, v.uncovered...), t)
}
