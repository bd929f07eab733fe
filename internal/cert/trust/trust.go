// Package trust decides which roots go into each ca.crt, so that certificates
// of one private CA trust each other while that CA gets a new key. It does no I/O.
//
// A hierarchy is a top CA with all the Certificates below it, through any number of intermediates.
// Its root is replaced in three steps:
//
//  1. The new root is added to every ca.crt. Nothing is signed under it before that.
//  2. Each certificate is issued again, once pods have had time to read the new ca.crt.
//  3. The old root is dropped, once no certificate has led to it for the same time.
//
// The Index is rebuilt from the Secrets at each start, so the steps survive a restart.
package trust

import (
	"bytes"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// spreadLimit is how long a Secret that does not take a new root may hold up the others.
const spreadLimit = time.Minute

// Key names a Certificate or a Secret.
type Key = types.NamespacedName

// Member is a Certificate that is a CA, or is signed by a ca issuer.
type Member struct {
	// Secret is its own. CA is that of its issuer, and zero at the top of a hierarchy.
	Secret, CA Key
	// Uses are the roots that its chain leads to, and Trusts those in its ca.crt.
	Uses, Trusts []*x509.Certificate
	// EarlierRoots are roots that the top CA had before, according to this Certificate's Secret. They are believed
	// only from the top CA's own namespace, or a tenant could add a root to everybody's ca.crt.
	EarlierRoots []*x509.Certificate
	// TakesRoots says that it is ready, and that its ca.crt can be written.
	TakesRoots bool
	// Renews says that it is renewed before it expires.
	Renews bool
}

// member is a Member without the parsed certificates, which take much memory.
type member struct {
	secret, ca         Key
	uses, trusts       []pki.ID
	takesRoots, renews bool
}

// caState is what is known of the roots of the CA in one Secret.
type caState struct {
	current []pki.ID
	// roots holds the current roots and the earlier ones.
	roots map[pki.ID]*x509.Certificate
	// waitingSince is when a certificate first waited for its peers to trust a root.
	waitingSince map[pki.ID]time.Time
}

// Index knows the hierarchies. It is safe for concurrent use.
type Index struct {
	delay   time.Duration
	started time.Time

	mu            sync.Mutex
	members       map[Key]*member  // by Certificate
	certificateOf map[Key]Key      // the Certificate of each Secret
	signedBy      map[Key]*signed  // by the Secret of a CA
	cas           map[Key]*caState // by Secret
	lastUsed      map[pki.ID]time.Time
}

// NewIndex makes an empty Index. delay is the time that pods get to read a changed Secret.
func NewIndex(delay time.Duration, now time.Time) *Index {
	return &Index{
		delay: delay, started: now,
		members: map[Key]*member{}, certificateOf: map[Key]Key{}, signedBy: map[Key]*signed{}, cas: map[Key]*caState{}, lastUsed: map[pki.ID]time.Time{},
	}
}

// Delay is the time that pods get to read a changed Secret.
func (x *Index) Delay() time.Duration { return x.delay }

func idsOf(certs []*x509.Certificate) (ids []pki.ID) {
	for _, cert := range certs {
		ids = append(ids, pki.IDOf(cert))
	}
	return ids
}

// Observe records a Certificate's roots. m is nil for one that is gone, or is in no hierarchy.
func (x *Index) Observe(certificate Key, m *Member, now time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var uses []pki.ID
	if m != nil {
		uses = idsOf(m.Uses)
	}
	if old := x.members[certificate]; old != nil {
		x.noteLeft(old.uses, uses, now)
		x.remove(certificate, old)
		if m == nil {
			x.forgetIfUnused(old.ca)
			x.forgetIfUnused(old.secret)
		}
	}
	if m == nil {
		return
	}
	x.add(certificate, &member{m.Secret, m.CA, uses, idsOf(m.Trusts), m.TakesRoots, m.Renews})
	if m.CA == (Key{}) {
		x.ca(m.Secret).add(m.EarlierRoots)
		x.offer(m.Secret, m.Uses, now)
		return
	}
	if m.CA.Namespace == m.Secret.Namespace {
		x.ca(m.CA).add(m.EarlierRoots)
	}
}

func (x *Index) forgetIfUnused(secret Key) {
	if _, kept := x.certificateOf[secret]; !kept && x.signedBy[secret] == nil {
		delete(x.cas, secret)
	}
}

func (x *Index) noteLeft(before, after []pki.ID, now time.Time) {
	for _, id := range before {
		if !slices.Contains(after, id) {
			maps.DeleteFunc(x.lastUsed, func(_ pki.ID, at time.Time) bool { return now.Sub(at) > x.delay })
			x.lastUsed[id] = now
		}
	}
}

func (x *Index) ca(secret Key) *caState {
	if x.cas[secret] == nil {
		x.cas[secret] = &caState{roots: map[pki.ID]*x509.Certificate{}, waitingSince: map[pki.ID]time.Time{}}
	}
	return x.cas[secret]
}

// add keeps, of the certificates of one root, the one that was issued last.
func (c *caState) add(roots []*x509.Certificate) {
	for _, root := range roots {
		if id := pki.IDOf(root); c.roots[id] == nil || root.NotBefore.After(c.roots[id].NotBefore) {
			c.roots[id] = root
		}
	}
}

// Offer records the roots that the CA in a Secret leads to now.
func (x *Index) Offer(secret Key, roots []*x509.Certificate, now time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.offer(secret, roots, now)
}

func (x *Index) offer(secret Key, roots []*x509.Certificate, now time.Time) {
	if len(roots) == 0 {
		return
	}
	c, ids := x.ca(secret), idsOf(roots)
	x.noteLeft(c.current, ids, now)
	c.current = ids
	for i, root := range roots {
		c.roots[ids[i]] = root
	}
	maps.DeleteFunc(c.roots, func(_ pki.ID, root *x509.Certificate) bool { return now.After(root.NotAfter) })
	maps.DeleteFunc(c.waitingSince, func(id pki.ID, _ time.Time) bool { return c.roots[id] == nil })
}

// top is the Secret of the CA at the top of the hierarchy that holds a Secret.
func (x *Index) top(secret Key) Key {
	for seen := map[Key]bool{}; !seen[secret]; {
		seen[secret] = true
		if m := x.members[x.certificateOf[secret]]; m != nil && m.ca != (Key{}) {
			secret = m.ca
		}
	}
	return secret
}

// Known returns the present and earlier roots of the hierarchy that holds a Secret.
func (x *Index) Known(secret Key) []*x509.Certificate {
	x.mu.Lock()
	defer x.mu.Unlock()
	return sorted(slices.Collect(maps.Values(x.ca(x.top(secret)).roots)))
}

// KnowsPresentRoot is false while the top CA of the hierarchy that holds a Secret has not been read.
func (x *Index) KnowsPresentRoot(secret Key) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.ca(x.top(secret)).current) > 0
}

func sorted(roots []*x509.Certificate) []*x509.Certificate {
	slices.SortFunc(roots, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	return roots
}

// Renews reports whether a Certificate keeps the CA in a Secret from expiring.
func (x *Index) Renews(secret Key) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	m := x.members[x.certificateOf[secret]]
	return m != nil && m.renews
}

// Bundle is what a ca.crt should hold.
type Bundle struct {
	Roots []*x509.Certificate
	// Rotating says that it holds an earlier root too.
	Rotating bool
	// Again is when that may be dropped.
	Again time.Time
}

// Bundle gives the roots for a Secret whose chain leads to uses, and that has kept others from a rotation.
func (x *Index) Bundle(secret Key, uses, kept []*x509.Certificate, now time.Time) Bundle {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bundle(secret, uses, kept, now)
}

func (x *Index) bundle(secret Key, uses, kept []*x509.Certificate, now time.Time) (b Bundle) {
	top := x.top(secret)
	ca := x.ca(top)
	// The hierarchy's version of a root comes before the Secret's own, which may have been renewed since.
	candidates := slices.Concat(sorted(slices.Collect(maps.Values(ca.roots))), uses, kept)
	own := idsOf(uses)
	var taken []pki.ID
	for _, root := range candidates {
		id := pki.IDOf(root)
		if slices.Contains(taken, id) || now.After(root.NotAfter) {
			continue
		}
		taken = append(taken, id)
		if !slices.Contains(ca.current, id) {
			until := x.neededUntil(top, id, now)
			if !until.After(now) && !slices.Contains(own, id) {
				continue
			}
			b.Rotating, b.Again = true, fault.Earliest(b.Again, until)
		}
		// Its own root comes first, for programs that read only one.
		if slices.Contains(own, id) {
			b.Roots = slices.Insert(b.Roots, 0, root)
		} else {
			b.Roots = append(b.Roots, root)
		}
	}
	return b
}

// neededUntil is the time before which an earlier root may not be dropped.
func (x *Index) neededUntil(top Key, root pki.ID, now time.Time) time.Time {
	last, known := x.lastUsed[root]
	if !known {
		last = x.started
	}
	if !last.Add(x.delay).After(now) {
		for s := range x.below(top) {
			if s.using[root] > 0 {
				last = now
			}
		}
	}
	return last.Add(x.delay)
}

// Lacking lists the peers of a Certificate that would not trust a chain which leads to roots.
func (x *Index) Lacking(certificate Key, roots []*x509.Certificate, now time.Time) []Key {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.lacking(certificate, idsOf(roots), now)
}

func (x *Index) lacking(certificate Key, roots []pki.ID, now time.Time) (peers []Key) {
	self := x.members[certificate]
	if self == nil || self.ca == (Key{}) || len(roots) == 0 {
		return nil
	}
	top := x.top(self.secret)
	for s := range x.below(top) {
		peers = append(peers, s.lacking(roots)...)
	}
	peers = slices.DeleteFunc(peers, func(peer Key) bool { return peer == certificate })
	waiting := x.ca(top).waitingSince
	if len(peers) == 0 {
		delete(waiting, roots[0])
	} else if waiting[roots[0]] = fault.Earliest(waiting[roots[0]], now); now.Sub(waiting[roots[0]]) >= spreadLimit {
		return nil
	}
	return peers
}

// Admit is the last step before a Certificate stores a chain that leads to uses. If peers lack
// those roots, it returns them. Otherwise it records the chain, and gives the bundle to store
// with it. Both happen under one lock, so that no peer can join between them.
func (x *Index) Admit(certificate Key, uses, kept []*x509.Certificate, now time.Time) (Bundle, []Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	m := x.members[certificate]
	if m == nil {
		return Bundle{Roots: uses}, nil
	}
	if peers := x.lacking(certificate, idsOf(uses), now); len(peers) > 0 {
		return Bundle{}, peers
	}
	if m.ca == (Key{}) {
		x.offer(m.secret, uses, now)
	}
	// Until the write has landed, the Secret may hold the old chain or the new.
	x.noteLeft(m.uses, idsOf(uses), now)
	x.change(m, func() { m.uses = append(m.uses, idsOf(uses)...) })
	b := x.bundle(m.secret, uses, kept, now)
	if !m.takesRoots {
		x.change(m, func() { m.takesRoots, m.trusts = true, idsOf(b.Roots) })
	}
	return b, nil
}
