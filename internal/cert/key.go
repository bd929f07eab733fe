package cert

import (
	"bytes"
	"context"
	"crypto"
	"runtime"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// ReasonKeepsKey means that rotationPolicy is Never, and the key in the Secret cannot be read or is not of the type asked for.
const ReasonKeepsKey = "CannotRegenerateKey"

// keptKey is the key in the Secret if the spec says to keep it, else nil.
func (p *pass) keptKey() (crypto.Signer, error) {
	if spec := p.certificate.Spec.PrivateKey; spec == nil || spec.RotationPolicy != "Never" || p.secret == nil {
		return nil, nil
	}
	stored := p.secret.Data[corev1.TLSPrivateKeyKey]
	key, err := pki.ParseKey(stored)
	if err != nil && len(bytes.TrimSpace(stored)) > 0 {
		return nil, fault.NeedsPerson(ReasonKeepsKey, "rotationPolicy is Never, and the key in the Secret cannot be used: %v; store it unencrypted, or set rotationPolicy to Always", err)
	}
	if key != nil && pki.TypeOf(key) != p.request.Key {
		return nil, fault.NeedsPerson(ReasonKeepsKey, "the key in the Secret is %s, not %s, and rotationPolicy is Never; set it to Always or delete the Secret", pki.TypeOf(key), p.request.Key)
	}
	return key, nil
}

// rsaSlots keeps the making of many RSA keys from taking the processors from all other work.
var rsaSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

func generate(ctx context.Context, kind pki.KeyType) (crypto.Signer, error) {
	if kind.Algorithm != pki.RSA {
		return kind.Generate()
	}
	select {
	case rsaSlots <- struct{}{}:
		defer func() { <-rsaSlots }()
		return kind.Generate()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
