package publicip

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"
)

const maxUplinks = 8

// Uplink is one way to the internet, with the sources that see its address. The only one has no name.
type Uplink struct {
	Name    string
	Sources []Source
}

// ParseUplinks reads the values of --uplink, each NAME=SOURCE. Values with one name belong to one uplink.
func ParseUplinks(texts []string, nodes NodeLookup) (uplinks []Uplink, err error) {
	specs := map[string][]string{}
	for text := range strings.FieldsSeq(strings.Join(texts, " ")) {
		name, source, _ := strings.Cut(strings.TrimSuffix(text, ","), "=")
		// The value is not quoted, since a URL may hold a token.
		if name = strings.ToLower(name); source == "" || len(validation.IsDNS1123Label(name)) > 0 {
			return nil, errors.New("write NAME=SOURCE, such as fibre=natpmp:192.168.1.1, with a name of letters, digits and hyphens")
		}
		if specs[name] == nil {
			uplinks = append(uplinks, Uplink{Name: name})
		}
		specs[name] = append(specs[name], source)
	}
	if len(uplinks) > maxUplinks {
		return nil, fmt.Errorf("%d uplinks are named, and the limit is %d", len(uplinks), maxUplinks)
	}
	for i, u := range uplinks {
		if uplinks[i].Sources, err = ParseSources(specs[u.Name], nodes); err != nil {
			return nil, fmt.Errorf("%s: %w", u.Name, err)
		}
	}
	return uplinks, nil
}

// Uplinks has a Tracker for each uplink.
type Uplinks []*Tracker

// States lists the states of all uplinks, in their order.
func (u Uplinks) States() (all []State) {
	for _, t := range u {
		all = append(all, t.States()...)
	}
	return all
}

// Probe is Tracker.Probe for all uplinks at once.
func (u Uplinks) Probe(ctx context.Context) []State {
	states := make([][]State, len(u))
	var wg sync.WaitGroup
	for i, t := range u {
		wg.Go(func() { states[i] = t.Probe(ctx) })
	}
	wg.Wait()
	return slices.Concat(states...)
}
