// Package certsim runs the decisions about certificates for two years on a fake clock, with
// real keys and signatures: CAs, intermediates and leaves of random lifetimes, restarts, edits and outages.
package certsim

import (
	"crypto/x509"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
)

var (
	seeds = flag.Int("seeds", 10, "how many seeds to run")
	first = flag.Int("first", 1, "the first seed")
)

const (
	day       = 24 * time.Hour
	namespace = "team"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// certificate is a Certificate with its status and its order Secret. Its Secret has its name.
type certificate struct {
	*certmanager.Certificate
	// ca is the Secret of its ca issuer, and top that of its root. ca is "" for a self-signed one.
	ca, top string
	acme    bool

	ready, asked bool
	notBefore    time.Time
	progress     []byte
	// disturbed says that something was done to it since it was last ready.
	disturbed bool
}

// world is what outlives the operator.
type world struct {
	t      *testing.T
	seed   int
	random *rand.Rand
	oracle oracle
	acme   acmeCA
	// calm is true for the seeds without outages, in which nothing may ever lapse.
	calm bool

	certificates []*certificate
	secrets      map[string]*corev1.Secret
	downUntil    map[string]time.Time
	events       []event
	operator     *operator
	issued       int
}

type event struct {
	at time.Time
	do func()
}

func TestTwoYears(t *testing.T) {
	issued := 0
	for seed := *first; seed < *first+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			// Serial numbers decide renewal times, so they must follow from the seed too.
			cryptotest.SetGlobalRandom(t, uint64(seed))
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, seed)
				w.run(time.Now().Add(730 * day))
				issued += w.issued
			})
		})
	}
	t.Logf("%d certificates were issued", issued)
}

// trace tells what happens, if only one seed runs.
func (w *world) trace(format string, args ...any) {
	if *seeds == 1 {
		w.t.Log(time.Now().UTC().Format(time.DateTime), fmt.Sprintf(format, args...))
	}
}

func (w *world) violate(format string, args ...any) {
	w.t.Fatalf("violated: %s, at %s; repeat with -first=%d -seeds=1", fmt.Sprintf(format, args...), time.Now().UTC().Format(time.DateTime), w.seed)
}

func newWorld(t *testing.T, seed int) *world {
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0)), calm: seed%2 == 0,
		oracle:  oracle{map[string][]*x509.Certificate{}, map[[2]string]time.Time{}},
		acme:    acmeCA{newCA("acme"), map[string]*rate.Limiter{}},
		secrets: map[string]*corev1.Secret{}, downUntil: map[string]time.Time{},
	}
	// The root is a Certificate, or a Secret that a person replaces.
	if w.random.IntN(4) > 0 {
		w.add("root", "", true)
	} else {
		w.replaceRootByHand()
	}
	cas := []string{"root"}
	for i := range w.random.IntN(3) {
		cas = append(cas, w.add(fmt.Sprint("intermediate-", i), pick(w, cas), true).Name)
	}
	for i := range 2 + w.random.IntN(2) {
		w.add(fmt.Sprint("leaf-", i), pick(w, cas), false)
	}
	// Two Certificates for one name share its limits.
	for i := range 2 {
		c := w.add(fmt.Sprint("public-", i), "", false)
		c.acme, c.Spec.DNSNames, c.Spec.Duration, c.Spec.RenewBefore = true, []string{"shop.example.com"}, "90d", ""
	}
	for range 20 {
		w.schedule(w.within(700*day), func() { w.disturb(cas) })
	}
	w.start()
	return w
}

func pick[T any](w *world, list []T) T { return list[w.random.IntN(len(list))] }

func (w *world) within(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d/time.Second))) * time.Second
}

func newCA(name string) *pki.Pair {
	r := must(pki.ParseRequest(&certmanager.CertificateSpec{CommonName: name, IsCA: true, Duration: "3650d", PrivateKey: &certmanager.PrivateKey{Algorithm: pki.Ed25519}}))
	return must(new(pki.Authority).Sign(r, must(r.Key.Generate()), time.Now()))
}

func (w *world) replaceRootByHand() {
	pair := newCA("root")
	secret := &corev1.Secret{Data: map[string][]byte{"tls.key": must(pki.EncodeKey(pair.Key, true)), "tls.crt": pki.EncodeChain(pair.Chain)}}
	if w.secrets["root"] = secret; w.operator != nil {
		w.operator.secretChanged("root")
	}
}

func (w *world) add(name, ca string, isCA bool) *certificate {
	c := &certificate{Certificate: &certmanager.Certificate{}, ca: ca, top: "root", disturbed: true}
	c.Namespace, c.Name = namespace, name
	c.Spec = certmanager.CertificateSpec{
		SecretName: name, CommonName: name, IsCA: isCA, IssuerRef: certmanager.IssuerRef{Name: "of-" + ca},
		PrivateKey: &certmanager.PrivateKey{Algorithm: pki.Ed25519, RotationPolicy: pick(w, []string{"Always", "Always", "Never"})},
	}
	if ca == "" && !isCA {
		c.Spec.CommonName, c.top = "", ""
	}
	w.chooseLifetime(c)
	w.trace("%s is added under %q", name, ca)
	w.certificates = append(w.certificates, c)
	return c
}

// chooseLifetime often takes the default, since equal lifetimes are the common and the hard case.
func (w *world) chooseLifetime(c *certificate) {
	c.Spec.Duration = pick(w, []string{"", fmt.Sprint(30+w.random.IntN(600), "d")})
	c.Spec.RenewBefore = pick(w, []string{"", "", "1h", "10d"})
}

func (w *world) schedule(after time.Duration, do func()) {
	w.events = append(w.events, event{time.Now().Add(after), do})
	slices.SortStableFunc(w.events, func(a, b event) int { return a.at.Compare(b.at) })
}

func (w *world) isDown(what string) bool { return time.Now().Before(w.downUntil[what]) }

func (w *world) deleteSecret(c *certificate) {
	delete(w.secrets, c.Name)
	c.ready, c.disturbed = false, true
	w.operator.secretChanged(c.Name)
}

func (w *world) ask(c *certificate) {
	c.asked = true
	w.operator.wake(c)
}

func (w *world) disturb(cas []string) {
	c := pick(w, w.certificates)
	public := w.certificates[slices.IndexFunc(w.certificates, func(c *certificate) bool { return c.acme }):][:2]
	kind := w.random.IntN(10)
	w.trace("disturbance %d, of %s", kind, c.Name)
	switch {
	case kind == 0:
		w.start()
	case kind == 1 && !c.acme:
		w.chooseLifetime(c)
		c.disturbed = true
		w.operator.wake(c)
	case kind == 2:
		w.ask(c)
	case kind == 3 && !c.acme:
		w.deleteSecret(c)
	case kind == 4 && !c.acme && w.secrets[c.Name] != nil:
		damaged := w.secrets[c.Name].DeepCopy()
		damaged.Data["ca.crt"] = []byte("damaged")
		w.secrets[c.Name], c.ready, c.disturbed = damaged, false, true
		w.operator.secretChanged(c.Name)
	case kind == 5:
		// A new root, and then a newcomer or a restart in the middle of its rotation.
		if root := w.certificates[0]; root.Name == "root" {
			w.ask(root)
		} else {
			w.replaceRootByHand()
		}
		w.schedule(pick(w, []time.Duration{0, w.within(3 * time.Hour)}), pick(w, []func(){w.start, func() {
			w.operator.wake(w.add(fmt.Sprint("late-", len(w.certificates)), pick(w, cas), false))
		}}))
	case w.calm:
	case kind == 6:
		down := pick(w, append(cas, acmeServer))
		w.downUntil[down] = time.Now().Add(w.within(5 * day))
		w.operator.secretChanged(down)
		w.schedule(time.Until(w.downUntil[down]), func() { w.operator.secretChanged(down) })
	case kind == 7 || kind == 8:
		// Something keeps deleting the Secrets, or asking for renewals, perhaps while validation fails.
		if kind == 8 {
			w.downUntil["shop.example.com"] = time.Now().Add(w.within(2 * time.Hour))
		}
		for range 12 {
			w.schedule(w.within(30*time.Minute), func() {
				c := pick(w, public)
				c.progress = withoutFailure(c.progress)
				pick(w, []func(*certificate){w.deleteSecret, w.ask, w.ask, func(*certificate) { w.start() }})(c)
			})
		}
	}
}

// write is an update that the API server takes.
func (w *world) write(secret *corev1.Secret) *corev1.Secret {
	old := w.secrets[secret.Name]
	if reflect.DeepEqual(old, secret) {
		return old
	}
	w.secrets[secret.Name] = secret
	w.trace("%s is written with %d roots", secret.Name, len(w.oracle.parse(secret.Data["ca.crt"])))
	if old == nil || string(old.Data["tls.crt"]) != string(secret.Data["tls.crt"]) {
		w.trace("%s has a new certificate", secret.Name)
		w.checkLifetime(secret.Name)
	}
	w.operator.secretChanged(secret.Name)
	w.checkTrust(time.Now())
	return secret
}

func (w *world) report(c *certificate, ready bool) {
	if c.ready && !ready && w.calm && !c.disturbed {
		w.violate("%s has lapsed, though nothing was wrong", c.Name)
	}
	c.ready, c.disturbed = ready, c.disturbed && !ready
}

// settle lets the operator do all that is due now. It may be killed between any two steps.
func (w *world) settle() {
	for steps := 0; w.operator.step(); steps++ {
		if steps > 5000 {
			w.violate("the operator does not come to rest")
		}
		if w.random.IntN(300) == 0 {
			w.start()
		}
	}
}

func (w *world) run(end time.Time) {
	for {
		for len(w.events) > 0 && !w.events[0].at.After(time.Now()) {
			do := w.events[0].do
			w.events = w.events[1:]
			do()
		}
		w.expire()
		w.settle()
		if !time.Now().Before(end) {
			break
		}
		next := fault.Earliest(append(slices.Collect(maps.Values(w.operator.due)), end)...)
		if len(w.events) > 0 {
			next = fault.Earliest(next, w.events[0].at)
		}
		w.checkTrust(next.Add(-time.Second))
		time.Sleep(time.Until(next))
	}
	w.checkEnd()
}

// expire lets the Certificates that are due at this instant write their status first.
// Between a chain's last second and that write, no status can be right.
func (w *world) expire() {
	for _, c := range w.certificates {
		if due := w.operator.due[c]; c.ready && !c.acme && !due.IsZero() && !due.After(time.Now()) {
			data := w.secrets[c.Name].Data
			if time.Now().After(w.oracle.verifiesUntil(data["tls.crt"], data["ca.crt"])) {
				w.report(c, false)
			}
		}
	}
}

// checkEnd demands that all is ready, and that no root is kept for long after its rotation.
func (w *world) checkEnd() {
	for _, c := range w.certificates {
		if !c.ready {
			w.violate("%s is not ready in the end", c.Name)
		}
		held := must(tlssecret.Read(w.secrets[c.Name]))
		if len(held.CA) > 1 && time.Since(held.Rotation) > 4*rotationDelay {
			w.violate("%s still trusts an old root", c.Name)
		}
	}
	if w.issued > 3000 {
		w.violate("%d certificates were issued", w.issued)
	}
}
