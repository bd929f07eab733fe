package record

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// digestForm describes a type whose value is some numbers and then a digest in hexadecimal.
type digestForm struct {
	example string
	// bits has the size of each number.
	bits []int
	// lengths has the digest's bytes for each value of the last number that is known.
	lengths map[uint64]int
}

var digestForms = map[Type]digestForm{
	TLSA:  {"3 1 1 DIGEST", []int{8, 8, 8}, map[uint64]int{1: 32, 2: 64}},
	SSHFP: {"4 2 FINGERPRINT", []int{8, 8}, map[uint64]int{1: 20, 2: 32}},
	DS:    {"2371 13 2 DIGEST", []int{16, 8, 8}, map[uint64]int{1: 20, 2: 32, 4: 48}},
}

// parse reads the digest in either letter case, with spaces as dig prints it or colons as openssl does.
func (f digestForm) parse(s string) (string, error) {
	fields := strings.Fields(s)
	if len(fields) <= len(f.bits) {
		return "", fmt.Errorf("want the form %q", f.example)
	}
	var digestType uint64
	for i, bits := range f.bits {
		n, err := strconv.ParseUint(fields[i], 10, bits)
		if err != nil {
			return "", fmt.Errorf("%.20q is not a number from 0 to %d; want the form %q", fields[i], 1<<bits-1, f.example)
		}
		fields[i], digestType = strconv.FormatUint(n, 10), n
	}
	digest, err := hex.DecodeString(strings.ReplaceAll(strings.Join(fields[len(f.bits):], ""), ":", ""))
	if err != nil || len(digest) == 0 {
		return "", errors.New("the digest must be pairs of hexadecimal digits")
	}
	if want, known := f.lengths[digestType]; known && len(digest) != want {
		return "", fmt.Errorf("the digest has %d digits, and one of type %d has %d", 2*len(digest), digestType, 2*want)
	}
	return strings.Join(fields[:len(f.bits)], " ") + " " + hex.EncodeToString(digest), nil
}
