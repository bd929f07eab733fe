package trust

import (
	"iter"
	"slices"

	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// signed is the Certificates that one CA signs. Its counts spare each of them a look at all the others.
type signed struct {
	members map[Key]*member // by Certificate
	// intermediates has those of their Secrets that sign Certificates too.
	intermediates map[Key]bool
	// using counts the members whose chain leads to a root.
	using map[pki.ID]int
	// takingRoots counts the members that take roots, and trusting those of them that have a root.
	takingRoots int
	trusting    map[pki.ID]int
}

func newSigned() *signed {
	return &signed{members: map[Key]*member{}, intermediates: map[Key]bool{}, using: map[pki.ID]int{}, trusting: map[pki.ID]int{}}
}

// count adds a member to the counts with a delta of 1, and takes it out with -1.
func (s *signed) count(m *member, delta int) {
	countEachOnce(s.using, m.uses, delta)
	if m.takesRoots {
		s.takingRoots += delta
		countEachOnce(s.trusting, m.trusts, delta)
	}
}

func countEachOnce(counts map[pki.ID]int, roots []pki.ID, delta int) {
	for i, root := range roots {
		if slices.Contains(roots[:i], root) {
			continue
		}
		if counts[root] += delta; counts[root] == 0 {
			delete(counts, root)
		}
	}
}

// lacking lists the members that take roots, and have none of these.
func (s *signed) lacking(roots []pki.ID) (certificates []Key) {
	if slices.ContainsFunc(roots, func(root pki.ID) bool { return s.trusting[root] == s.takingRoots }) {
		return nil
	}
	for certificate, m := range s.members {
		trusts := slices.ContainsFunc(roots, func(root pki.ID) bool { return slices.Contains(m.trusts, root) })
		if m.takesRoots && !trusts {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

// add files a member under its CA.
func (x *Index) add(certificate Key, m *member) {
	x.members[certificate], x.certificateOf[m.secret] = m, certificate
	if m.ca == (Key{}) {
		return
	}
	s := x.signedBy[m.ca]
	if s == nil {
		s = newSigned()
		x.signedBy[m.ca] = s
	}
	s.members[certificate] = m
	s.count(m, +1)
	if x.signedBy[m.secret] != nil {
		s.intermediates[m.secret] = true
	}
	if ca := x.members[x.certificateOf[m.ca]]; ca != nil && ca.ca != (Key{}) {
		x.signedBy[ca.ca].intermediates[m.ca] = true
	}
}

// remove undoes add.
func (x *Index) remove(certificate Key, m *member) {
	delete(x.members, certificate)
	if x.certificateOf[m.secret] == certificate {
		delete(x.certificateOf, m.secret)
	}
	s := x.signedBy[m.ca]
	if s == nil {
		return
	}
	delete(s.members, certificate)
	s.count(m, -1)
	if holder := x.members[x.certificateOf[m.secret]]; holder == nil || holder.ca != m.ca {
		delete(s.intermediates, m.secret)
	}
	if len(s.members) == 0 {
		delete(x.signedBy, m.ca)
	}
}

// change keeps the counts right while edit changes a member's roots.
func (x *Index) change(m *member, edit func()) {
	if s := x.signedBy[m.ca]; s != nil {
		s.count(m, -1)
		defer s.count(m, +1)
	}
	edit()
}

// below lists what the CA in a Secret signs, and what each intermediate under it does.
func (x *Index) below(top Key) iter.Seq[*signed] {
	return func(yield func(*signed) bool) {
		seen := map[Key]bool{top: true}
		for queue := []Key{top}; len(queue) > 0; queue = queue[1:] {
			s := x.signedBy[queue[0]]
			if s == nil {
				continue
			}
			if !yield(s) {
				return
			}
			for secret := range s.intermediates {
				if !seen[secret] {
					seen[secret], queue = true, append(queue, secret)
				}
			}
		}
	}
}
