package engine_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

const shop = "shop.eu.example.com"

var everyone = engine.AllowRule{Namespaces: []string{"*"}, Names: []record.Name{"*.example.com"}}

// withRules runs a leader whose provider has the rules from the start.
func withRules(t *testing.T, z *memory.Zone, rules []engine.AllowRule, objects ...*claim.Object) *harness {
	r := start(t, home, nil, objects...)
	r.use(engine.ProviderSpec{Name: "default", Allow: rules}, z)
	return r
}

// intrusions are what blue must not publish while red holds shop.
var intrusions = []struct {
	name   record.Name
	target string
}{
	{"eu.example.com", "NS ns.blue.test"}, {shop, "NS ns.blue.test"}, {"_acme-challenge." + shop, "acme.blue.test"},
	{shop, "TXT blue"}, {shop, "MX 10 mail.blue.test"}, {"*." + shop, "TXT blue"}, {"_acme-challenge.eu.example.com", "acme.blue.test"},
}

func TestInAPoolANameBelongsWholeToItsFirstHolder(t *testing.T) {
	for _, c := range intrusions {
		t.Run(string(c.name)+" "+c.target, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				z, blue := bind(), service("blue/blue", c.name, c.target)
				sleep(time.Hour) // blue's object is the older one
				red := service("red/red", shop, "192.0.2.1")
				r := withRules(t, z, []engine.AllowRule{everyone}, red)
				r.put(blue)
				r.expect("blue", claim.ReasonConflict, `names namespace "blue"`)

				r.stop()
				r = withRules(t, z, []engine.AllowRule{everyone}, blue, red)
				sleep(time.Minute)
				r.expect("blue", claim.ReasonConflict)
				r.expect("red", claim.ReasonPublished)
				expectEqual(t, "sets, with the mark", len(z.Sets()), 2)

				r.remove(red)
				sleep(time.Minute)
				r.expect("blue", claim.ReasonPublished)
				r.put(red)
				r.expect("red", claim.ReasonConflict, "Service blue/blue")
			})
		})
	}
}

func TestARuleThatNamesANamespaceOverridesThePool(t *testing.T) {
	for _, c := range intrusions {
		t.Run(string(c.name)+" "+c.target, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				rules := []engine.AllowRule{everyone, {Namespaces: []string{"blue"}, Names: []record.Name{c.name}}}
				r := withRules(t, bind(), rules, service("red/red", shop, "192.0.2.1"))
				r.put(service("blue/blue", c.name, c.target))
				r.put(service("red/red", shop, "192.0.2.2"), service("red/text", shop, "TXT red"))
				// Below a delegation, red's records are written, and the zone does not answer with them.
				forRed := claim.ReasonPublished
				if strings.HasPrefix(c.target, "NS ") && record.Name(shop).In(c.name) {
					forRed = claim.ReasonShadowed
				}
				r.expect("blue", claim.ReasonPublished)
				r.expect("red", forRed)
				r.expect("text", forRed)
			})
		})
	}
}

func TestANamedRuleForOneTypeGivesNoOtherAndNoCertificate(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		mail := engine.AllowRule{Namespaces: []string{"mail"}, Names: []record.Name{"*"}, Types: []record.Type{record.MX}}
		r := withRules(t, bind(), []engine.AllowRule{everyone, mail}, service("red/red", shop, "192.0.2.1"))
		r.put(service("mail/mx", shop, "MX 10 mail.test"))
		r.put(service("mail/text", shop, "TXT mail"), service("mail/apex", "example.com", "192.0.2.2"))
		r.expect("mx", claim.ReasonPublished)
		r.expect("text", claim.ReasonConflict)
		r.expect("apex", claim.ReasonNotAllowed, "A records")
		expectCertificate(r, "mail", shop, "Service red/red holds")
		expectCertificate(r, "red", shop, "")
	})
}

func TestANewPoolHoldsWhatItRefusesAndRemovesNothing(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, blue := bind(), service("blue/blue", shop, "TXT blue")
		sleep(time.Hour)
		r := start(t, home, z, blue, service("red/red", shop, "192.0.2.1"), service("green/green", "*."+shop, "192.0.2.3"))
		r.use(engine.ProviderSpec{Name: "default", Allow: []engine.AllowRule{everyone}}, z)
		sleep(time.Hour)
		r.expect("blue", claim.ReasonConflict)
		r.expect("red", claim.ReasonPublished)
		r.expect("green", claim.ReasonPublished)
		expectValues(t, z, shop, record.TXT, "blue")
		expectEqual(t, "held", r.held(), 1)
		expectCertificate(r, "blue", shop, "holds")
	})
}

func TestAHolderThatCannotBeReadKeepsItsName(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, red := bind(), service("red/red", shop, "192.0.2.1")
		red.Kind = claim.Ingress
		withRules(t, z, []engine.AllowRule{everyone}, red).stop()
		r := withRules(t, z, []engine.AllowRule{everyone}, service("blue/ns", "eu.example.com", "NS ns.blue.test"), service("blue/text", shop, "TXT blue"))
		sleep(time.Hour)
		r.expect("ns", claim.ReasonConflict)
		r.expect("text", claim.ReasonConflict)
	})
}

func TestAddressesInAPoolPassToTheNextNamespaceWithNoGap(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, red := bind(), service("red/red", shop, "192.0.2.1")
		r := withRules(t, z, []engine.AllowRule{everyone}, red)
		r.put(service("blue/blue", shop, "192.0.2.2"))
		r.remove(red)
		expectValues(t, z, shop, record.A, "192.0.2.2")
	})
}

func expectCertificate(r *harness, namespace string, domain record.Name, refusal string) {
	r.t.Helper()
	if err := r.MayCertify(r.t.Context(), namespace, domain); (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		r.t.Errorf("a certificate of %s for %s: got %v, want %q", namespace, domain, err, refusal)
	}
}

func TestCertificatesFollowTheRulesAndTheHolders(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := withRules(t, bind(), []engine.AllowRule{everyone}, service("red/red", shop, "192.0.2.1"))
		for domain, refusal := range map[record.Name]string{
			shop: "holds this name", "*." + shop: "goes with", "*.eu.example.com": "covers", "example.com": "no allow rule",
			"free.eu.example.com": "", "elsewhere.test": "",
		} {
			expectCertificate(r, "blue", domain, refusal)
		}
		expectCertificate(r, "red", "*.eu.example.com", "")

		led := engine.Challenge{Namespace: "blue", Domain: "blue.example.com", Name: "_acme-challenge." + shop}
		expectEqual(t, "a challenge that a CNAME leads to red's name", fault.Of(r.CanPresent(t.Context(), led), "").Reason, string(claim.ReasonNotAllowed))
		// It would prove example.com, which the rule does not cover.
		r.put(service("blue/blue", "_acme-challenge.example.com", "acme.blue.test"))
		r.expect("blue", claim.ReasonNotAllowed, "proves control of example.com")
	})
}

func TestARuleSelectsNamespacesByTheLabelsThatAreKnown(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const name = "www.red.example.com"
		z, team := bind(), claim.NewLabelSet(map[string]string{"team": "yes"})
		rules := []engine.AllowRule{{NamespaceLabels: func(l claim.LabelSet) bool { return l.Has("team") }, Names: []record.Name{"*.{namespace}.example.com"}}}
		r := withRules(t, z, rules, service("red/red", name, "192.0.2.1"), service("blue/blue", "x.red.example.com", "192.0.2.2"))
		label := func(red claim.LabelSet, err error) {
			r.SetNamespaces(engine.Namespaces{Labels: map[string]claim.LabelSet{"red": red, "blue": team}, Err: err})
			synctest.Wait()
		}
		r.expect("red", claim.ReasonSourceUnreadable)
		label("", nil)
		r.expect("red", claim.ReasonNotAllowed)
		expectNames(t, z, 0)
		label(team, nil)
		r.expect("red", claim.ReasonPublished)
		r.expect("blue", claim.ReasonNotAllowed)

		// Labels that may be out of date keep a name current, and admit no new one.
		label(team, errors.New("forbidden"))
		r.put(service("red/red", name, "192.0.2.3"), service("red/new", "new.red.example.com", "192.0.2.1"))
		r.expect("new", claim.ReasonSourceUnreadable)
		expectValues(t, z, name, record.A, "192.0.2.3")
		expectCertificate(r, "red", name, "not known")
		label(team, nil)
		r.expect("new", claim.ReasonPublished)

		r.stop()
		r = withRules(t, z, rules, service("red/red", name, "192.0.2.4"), service("red/new", "new.red.example.com", "192.0.2.1"))
		sleep(time.Hour)
		expectValues(t, z, name, record.A, "192.0.2.3")
		expectEqual(t, "held without labels", r.held(), 0)
		label("", nil)
		sleep(time.Hour)
		expectNames(t, z, 2)
		expectEqual(t, "held without the label", r.held(), 2)
	})
}
