// Package mark reads and writes ownership marks. docs/reference/stored-formats.md gives the
// formats byte for byte; they live in users' zones, so they never change.
package mark

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Mark says who owns a set at a name, or some of its values.
type Mark struct {
	record.Key
	Owner Owner
	// Install tells apart two clusters that use one owner. Empty matches any.
	Install string
	By      Claimant
	// Partial marks cover only Values, which are those still in the set.
	// Other marks cover the whole set, which may be missing.
	Partial bool
	Values  []record.Value
	// Shared lets other owners add addresses.
	Shared bool
	// More says that another object besides By asked for some of the values.
	More bool
	// Checked lets other owners of a shared set take the values out when those fail their checks.
	Checked bool
	// Entry is the TXT value that holds the mark; zero for a comment.
	Entry Entry
	// Loose marks are another tool's, and are left alone when their set is missing.
	Loose bool
	// Inherited marks pass to their claimant, whoever the owner is.
	Inherited bool
	// Ours says that the format is one that this install writes.
	Ours bool
}

// BelongsTo reports whether the mark is owner's, in a format that this install writes.
func (m *Mark) BelongsTo(owner Owner) bool { return m.Ours && m.Owner == owner }

// Entry is one value of a TXT set.
type Entry struct {
	Name  record.Name
	ID    string
	Value record.Value
}

// Holding is what we are about to own in one set.
type Holding struct {
	// Set is the set as it will be, with none of our marks in its comments.
	Set *record.Set
	// Shares divide our values among claimants.
	Shares []Share
	Shared bool
	// Alone says that nobody else has a value in the set.
	Alone bool
	// Changed says that the set is being written anyway.
	Changed bool
	// KeepWholeMark keeps one mark for the whole set, though its type is owned by value.
	KeepWholeMark bool
	// Marks are ours on this set so far.
	Marks []Mark
}

// OwnedByValue reports whether marks list the values of a type one by one,
// because people add values of their own to such sets.
func OwnedByValue(t record.Type) bool {
	return t == record.TXT || t == record.MX || t == record.CAA || t == record.SRV
}

// Share is one claimant's part of a holding.
type Share struct {
	By     Claimant
	Values []record.Value
	// More and Checked are as in a Mark.
	More, Checked bool
	// Object is zero when the claimant is known only from an earlier mark.
	Object claim.Ref
	Labels map[string]string
}

// Reader is a mark format that can be read.
type Reader interface {
	// Subjects lists the names that the marks in set may be about.
	Subjects(set record.Set) []record.Name
	// Places lists the names at which marks about name may stand.
	Places(name record.Name) []record.Name
	// Read finds the marks about name in the sets at name and at its places.
	Read(name record.Name, sets []record.Set) []Mark
}

// Format is a mark format that can be written too.
type Format interface {
	Reader
	// Write returns the entries that mark h, or puts the marks in h.Set's
	// comments. It reports false, and changes nothing, if it cannot mark h.
	Write(id Identity, h Holding, sets []record.Set) ([]Entry, bool)
}

// Identity is who writes marks.
type Identity struct {
	// Name is the owner as the administrator wrote it.
	Name    string
	Owner   Owner
	Install string
}

// NewIdentity derives the install from the cluster's UID, which may be empty.
func NewIdentity(owner, clusterUID string) Identity {
	id := Identity{Name: owner, Owner: OwnerOf(owner)}
	if clusterUID != "" {
		id.Install = digest("install/"+clusterUID, 4)
	}
	return id
}

// DefaultOwner is the owner of a cluster that was given none.
func DefaultOwner(clusterUID string) string { return "k-" + digest("owner/"+clusterUID, 10) }

// Owner is an owner's spelling in marks, which --adopt-from accepts as well.
type Owner string

// OwnerOf keeps a short, plain name and hashes any other.
func OwnerOf(name string) Owner {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if rest := strings.TrimPrefix(name, "+"); rest != "" && len(name) <= 16 && strings.Trim(rest, plain) == "" {
		return Owner(name)
	}
	return Owner("+" + digest(name, 15))
}

var lowerBase32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// digest is the first n (at most 16) characters of the base32 of text's SHA-256.
func digest(text string, n int) string {
	sum := sha256.Sum256([]byte(text))
	var out [16]byte
	lowerBase32.Encode(out[:], sum[:10])
	return string(out[:n])
}

// Reserved reports whether name is kept for marks.
func Reserved(name record.Name) bool {
	return strings.HasPrefix(string(name), "_signpost") || strings.Contains(string(name), "._signpost")
}

// Resembles reports whether text would read as a mark of any plain-text format.
func Resembles(text string) bool {
	_, dynamicDNS := parseDynamicDNS(record.Value(text))
	return dynamicDNS || strings.HasPrefix(text, txtPrefix) || commentMark.MatchString(text) || strings.Contains(text, heritage)
}

func txtAt(sets []record.Set, name record.Name, id string) []record.Record {
	if set := record.Lookup(sets, name, record.Key{Type: record.TXT, ID: id}); set != nil {
		return set.Records
	}
	return nil
}
