package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestALoopOfCNAMEsFailsEveryNameThatLeadsIntoItUntilItIsOpened(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		com, net := bind(), memory.NewZone("example.net", memory.LikeBIND())
		r := start(t, home, nil)
		r.use(engine.ProviderSpec{Name: "default"}, com, net)
		r.put(service("a/www", "www.example.com", "a.example.com"), service("a/a", "a.example.com", "b.example.net"))
		r.expect("www", claim.ReasonPublished)

		r.put(service("a/b", "b.example.net", "a.example.com"))
		r.expect("www", claim.ReasonCNAMELoop, "www.example.com → a.example.com → b.example.net → a.example.com")
		r.expect("a", claim.ReasonCNAMELoop)
		r.expect("b", claim.ReasonCNAMELoop)
		r.count("write")
		sleep(time.Hour)
		expectEqual(t, "writes", r.count("write"), 0)
		expectValues(t, com, "a.example.com", record.CNAME, "b.example.net")

		r.put(service("a/b", "b.example.net", "192.0.2.1"))
		for _, object := range []string{"www", "a", "b"} {
			r.expect(object, claim.ReasonPublished)
		}
	})
}

func TestAWildcardClosesALoopOnlyWhileItsTargetDoesNotExist(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		target, below := service("a/lb", "lb.apps.example.com", "192.0.2.1"), service("a/below", "x.lb.apps.example.com", "192.0.2.1")
		r := start(t, home, bind(), service("a/all", "*.apps.example.com", "lb.apps.example.com"))
		r.expect("all", claim.ReasonCNAMELoop, "*.apps.example.com → *.apps.example.com")
		for _, o := range []*claim.Object{target, below} {
			r.put(o)
			r.expect("all", claim.ReasonPublished)
			r.remove(o)
			sleep(time.Minute)
			r.expect("all", claim.ReasonCNAMELoop)
		}
	})
}

func TestANameThatOnlyItsMarkTiesToAnObjectWithATypoIsListedAfterARestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		z, web := bind(), service("a/web", "web.example.com", "192.0.2.1")
		start(t, home, z, web).stop()
		r := start(t, home, z, &claim.Object{Ref: web.Ref, Problems: []claim.Problem{{Reason: "InvalidAnnotation", Message: "a typo"}}})
		names, explained := r.Names(), r.Explain("web.example.com")
		if len(names) != 1 || names[0].State != claim.Waiting || names[0].Claims[0].Object != web.Ref || explained.Zones[0].Holders[0].Object != web.Ref {
			t.Errorf("listed %+v, and explained %+v", names, explained)
		}
	})
}

func TestSearchLooksAtEveryPartOfAClaim(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r := start(t, home, bind(), service("shop/books", "xn--bcher-kva.example.com", "10.1.2.3"), service("a/all", "*.apps.example.com", "192.0.2.1"),
			service("a/lost", "lost.example.org", "192.0.2.1"))
		for word, want := range map[string]record.Name{
			"büch": "xn--bcher-kva.example.com", "xn--b": "xn--bcher-kva.example.com", "shop/books": "xn--bcher-kva.example.com", "10.1.2": "xn--bcher-kva.example.com",
			"nozone": "lost.example.org", "a.b.apps.example.com": "*.apps.example.com",
		} {
			found := r.Search([]string{"service", word}, func(engine.NameState) bool { return true })
			if len(found.Matches) != 1 || found.Matches[0].Name != want || !slices.Equal(found.States[:], []int{2, 0, 0, 1}) {
				t.Errorf("%q found %+v", word, found)
			}
		}
	})
}

func TestSearchFollowsClaimsAsTheyComeAndGo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		r, random, nameOf := start(t, home, bind()), rand.New(rand.NewPCG(1, 2)), map[string]record.Name{}
		for range 300 {
			id := fmt.Sprint("a/o", random.IntN(8))
			o := service(id, record.Name(fmt.Sprintf("n%d.example.com", random.IntN(5))), "192.0.2.1")
			if nameOf[id] = o.Claims[0].Name; random.IntN(3) == 0 {
				delete(nameOf, id)
				r.remove(o)
			} else {
				r.put(o)
			}
			all := func(engine.NameState) bool { return true }
			expectEqual(t, "names", len(r.Search(nil, all).Matches), len(slices.Compact(slices.Sorted(maps.Values(nameOf)))))
			for id, name := range nameOf {
				if found := r.Search([]string{id}, all).Matches; len(found) != 1 || found[0].Name != name {
					t.Fatalf("%s claims %s, and the search finds %v", id, name, found)
				}
			}
		}
	})
}
