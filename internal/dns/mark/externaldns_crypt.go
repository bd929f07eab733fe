package mark

import (
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const aesKeySize = 32

// ParseExternalDNSKey reads an AES key given as 32 raw bytes or their standard base64.
func ParseExternalDNSKey(text string) (secret.Text, error) {
	if len(text) == aesKeySize {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	key := secret.New(text)
	if (ExternalDNS{Key: key}).cipher() == nil {
		return secret.Text{}, errors.New("the AES key must be 32 bytes, or their standard base64")
	}
	return key, nil
}

// cipher is nil without a valid key.
func (f ExternalDNS) cipher() cipher.AEAD {
	key, err := base64.StdEncoding.DecodeString(f.Key.Reveal())
	if err != nil || len(key) != aesKeySize {
		return nil
	}
	block, _ := aes.NewCipher(key) // fails only on the key's size
	gcm, _ := cipher.NewGCM(block)
	return gcm
}

// decrypt returns "" for what is not an encrypted mark.
func (f ExternalDNS) decrypt(text string) string {
	gcm := f.cipher()
	if gcm == nil {
		return ""
	}
	sealed, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(sealed) < gcm.NonceSize() {
		return ""
	}
	packed, err := gcm.Open(nil, sealed[:gcm.NonceSize()], sealed[gcm.NonceSize():], nil)
	if err != nil {
		return ""
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return ""
	}
	plain, err := io.ReadAll(io.LimitReader(unpacker, record.MaxValue))
	if err != nil {
		return ""
	}
	return string(plain)
}

// encrypt keeps previous if that says the same. Otherwise it takes a new
// nonce: external-dns reads the nonce from the value, so it need not be reused.
func (f ExternalDNS) encrypt(text, previous string) string {
	gcm := f.cipher()
	if gcm == nil {
		return text
	}
	if f.decrypt(strings.Trim(previous, `"`)) == text {
		return previous
	}
	// external-dns deletes a mark by rebuilding its bytes, so the stream must
	// be made as it makes it. Writes to a buffer cannot fail.
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, _ = packer.Write([]byte(text))
	_ = packer.Flush()
	_ = packer.Close()
	nonce := make([]byte, gcm.NonceSize())
	_, _ = rand.Read(nonce)
	return base64.StdEncoding.EncodeToString(gcm.Seal(nonce, nonce, packed.Bytes(), nil))
}
