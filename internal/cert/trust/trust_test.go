package trust

import (
	"crypto/x509"
	"slices"
	"testing"
	"time"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func root(name string) []*x509.Certificate {
	return []*x509.Certificate{{Raw: []byte(name), RawSubject: []byte(name), NotAfter: now.AddDate(1, 0, 0)}}
}

var (
	shared        = Key{Namespace: "cert-manager", Name: "ca"}
	red, blue     = Key{Namespace: "red", Name: "a"}, Key{Namespace: "blue", Name: "a"}
	old, newer    = root("old"), root("new")
	ownRootOfBlue = root("blue's own")
)

func leaf(key Key, roots []*x509.Certificate) *Member {
	return &Member{Secret: key, CA: shared, Uses: roots, Trusts: roots, EarlierRoots: roots, TakesRoots: true}
}

func TestATenantCannotAddARootToOthers(t *testing.T) {
	x := NewIndex(time.Hour, now)
	x.Offer(shared, old, now)
	x.Observe(red, leaf(red, old), now)
	x.Observe(blue, leaf(blue, ownRootOfBlue), now)
	if got := x.Bundle(red, old, nil, now); !slices.Equal(got.Roots, old) || got.Rotating {
		t.Errorf("red is to trust %d roots", len(got.Roots))
	}
}

func TestASecretThatDoesNotTakeTheNewRootHoldsOthersUpForAMinute(t *testing.T) {
	x := NewIndex(time.Hour, now)
	x.Observe(red, leaf(red, old), now)
	x.Observe(blue, leaf(blue, old), now)
	x.Offer(shared, newer, now)
	for _, c := range []struct {
		after time.Duration
		want  []Key
	}{{0, []Key{blue}}, {59 * time.Second, []Key{blue}}, {time.Minute, nil}} {
		if _, peers := x.Admit(red, newer, nil, now.Add(c.after)); !slices.Equal(peers, c.want) {
			t.Errorf("after %s red waits for %v, want %v", c.after, peers, c.want)
		}
	}
	if got := x.Bundle(red, newer, old, now.AddDate(0, 1, 0)); len(got.Roots) != 2 {
		t.Error("red has dropped the root that blue still uses")
	}
}

func TestCAsThatSignEachOtherEnd(t *testing.T) {
	x := NewIndex(time.Hour, now)
	x.Observe(red, &Member{Secret: red, CA: blue}, now)
	x.Observe(blue, &Member{Secret: blue, CA: red}, now)
	if bundle, peers := x.Admit(red, old, nil, now); !slices.Equal(bundle.Roots, old) || len(peers) > 0 {
		t.Errorf("got %v and %v", bundle, peers)
	}
}
