// Package pki reads a Certificate's spec into a request, and makes keys,
// signing requests and certificates from it. It does no I/O.
package pki

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// Algorithms of keys.
const (
	RSA     = "RSA"
	ECDSA   = "ECDSA"
	Ed25519 = "Ed25519"
)

// KeyType is an algorithm with its size in bits, which is 0 for Ed25519.
type KeyType struct {
	Algorithm string
	Size      int
}

func (k KeyType) String() string {
	if k.Size == 0 {
		return k.Algorithm
	}
	return fmt.Sprintf("%s-%d", k.Algorithm, k.Size)
}

var curves = map[int]func() elliptic.Curve{256: elliptic.P256, 384: elliptic.P384, 521: elliptic.P521}

// ParseKeyType applies the defaults and refuses what cannot be made.
func ParseKeyType(algorithm string, size int) (KeyType, error) {
	switch strings.ToUpper(algorithm) {
	case "", RSA:
		if size = cmp.Or(size, 2048); size < 2048 || size > 8192 {
			return KeyType{}, fmt.Errorf("an RSA key has 2048 to 8192 bits, not %d", size)
		}
		return KeyType{RSA, size}, nil
	case ECDSA:
		if size = cmp.Or(size, 256); curves[size] == nil {
			return KeyType{}, fmt.Errorf("an ECDSA key has 256, 384 or 521 bits, not %d", size)
		}
		return KeyType{ECDSA, size}, nil
	case "ED25519":
		return KeyType{Algorithm: Ed25519}, nil
	}
	return KeyType{}, fmt.Errorf("the key algorithm %q is not RSA, ECDSA or Ed25519", algorithm)
}

// TypeOf is the type of a key.
func TypeOf(key crypto.Signer) KeyType { return typeOfPublic(key.Public()) }

func typeOfPublic(key crypto.PublicKey) KeyType {
	switch public := key.(type) {
	case *rsa.PublicKey:
		return KeyType{RSA, public.N.BitLen()}
	case *ecdsa.PublicKey:
		return KeyType{ECDSA, public.Params().BitSize}
	}
	return KeyType{Algorithm: Ed25519}
}

// Generate makes a new key.
func (k KeyType) Generate() (crypto.Signer, error) {
	switch k.Algorithm {
	case RSA:
		return rsa.GenerateKey(rand.Reader, k.Size)
	case ECDSA:
		return ecdsa.GenerateKey(curves[k.Size](), rand.Reader)
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return key, err
}

// EncodeKey writes a key as PEM: in its algorithm's own form if it has one, unless pkcs8 is set.
func EncodeKey(key crypto.Signer, pkcs8 bool) ([]byte, error) {
	var block pem.Block
	var err error
	rsaKey, isRSA := key.(*rsa.PrivateKey)
	ecKey, isEC := key.(*ecdsa.PrivateKey)
	switch {
	case isRSA && !pkcs8:
		block.Type, block.Bytes = "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)
	case isEC && !pkcs8:
		block.Type = "EC PRIVATE KEY"
		block.Bytes, err = x509.MarshalECPrivateKey(ecKey)
	default:
		block.Type = "PRIVATE KEY"
		block.Bytes, err = x509.MarshalPKCS8PrivateKey(key)
	}
	return pem.EncodeToMemory(&block), err
}

// maxKey is far above an RSA-8192 key, and keeps a huge one from costing minutes to check.
const maxKey = 8 << 10

// KeyBlock is the first private key in PEM data, or nil.
func KeyBlock(data []byte) *pem.Block {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return block
		}
	}
	return nil
}

// ParseKey reads the first private key in PEM data. Its errors quote none of the data.
func ParseKey(data []byte) (crypto.Signer, error) {
	block := KeyBlock(data)
	if block == nil || len(block.Bytes) > maxKey {
		return nil, errors.New("it holds no PEM private key of a usable size")
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errors.New("it is not an unencrypted RSA, ECDSA or Ed25519 key")
}
