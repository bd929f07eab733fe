package shim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// AnnotationCertificateNames on a Gateway or ListenerSet, with the value routes, makes a listener's certificate cover the host names of its routes.
	AnnotationCertificateNames = "signpost.dev/certificate-names"
	// leftOutKey is the annotation of a Certificate that holds its leftOut, so that a restart orders nothing.
	leftOutKey = "signpost.dev/left-out"

	// ReasonNameLeftOut means that a route's host name is not in its listener's certificate; the message says why.
	ReasonNameLeftOut = "NameLeftOut"
)

const (
	// maxNames is the most that Let's Encrypt puts into one certificate.
	maxNames = 100
	// Changes of routes are one burst until none has come for quietTime, or for at most longestBurst.
	quietTime    = 3 * time.Second
	longestBurst = time.Minute
	// attemptsForKnownName is how often an order must fail before a name that has a certificate is left out.
	attemptsForKnownName = 3
)

// leftOut has the names of routes that could not be validated.
type leftOut map[string]leftOutName

type leftOutName struct {
	Cause string `json:"cause"`
	// Failures counts how often in a row the name was left out. Retry is when it is put back.
	Failures int       `json:"failures"`
	Retry    time.Time `json:"retry"`
}

func leftOutOf(c *certmanager.Certificate) leftOut {
	var names leftOut
	if json.Unmarshal([]byte(c.Annotations[leftOutKey]), &names) != nil || names == nil {
		return leftOut{}
	}
	return names
}

// routeNames is what routes add to the Certificates of one parent.
type routeNames struct {
	// hosts and annotations are by Secret. annotations has the value for leftOutKey.
	hosts       map[string][]string
	annotations map[string]string
	// notes say which names are left out, and again is when one is to be tried again.
	notes []string
	again time.Time
	// justLeftOut says that a name has just been left out, which should not wait for a burst to end.
	justLeftOut bool
}

func (s *shim) routeNames(ctx context.Context, reader work.Reader, parent parentID, asked request) (*routeNames, error) {
	attached, err := s.routes.of(ctx, reader, parent)
	if err != nil {
		return nil, err
	}
	result := &routeNames{hosts: map[string][]string{}, annotations: map[string]string{}}
	for _, secret := range slices.Sorted(maps.Keys(asked.listeners)) {
		var names []string
		for _, route := range attached {
			for _, listener := range asked.listeners[secret] {
				if ok, err := s.routes.attaches(ctx, reader, route, parent, listener); err != nil {
					return nil, err
				} else if !ok {
					continue
				}
				for _, name := range route.hostnamesAt(listener) {
					if slices.Contains(names, name) || (summary.Certificate{Names: asked.hosts[secret]}).Covers(record.Name(name)) {
						continue
					}
					switch err := s.MayHaveName(ctx, route.namespace, record.Name(name)); {
					case err == nil:
						names = append(names, name)
					case fault.Of(err, "").Kind == fault.Person:
						result.notes = append(result.notes, fmt.Sprintf("%s of the %s %s/%s is left out of the certificate %s: %v", name, route.kind, route.namespace, route.name, secret, err))
						result.again = time.Now().Add(time.Minute) // No watch reports a changed rule.
					default:
						return nil, err
					}
				}
			}
		}
		if err := s.selectNames(ctx, reader, work.Key{Namespace: parent.Namespace, Name: secret}, names, maxNames-len(asked.hosts[secret]), result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// selectNames adds to result at most room of the names, without those that cannot be validated.
func (s *shim) selectNames(ctx context.Context, reader work.Reader, key work.Key, names []string, room int, result *routeNames) error {
	var c certmanager.Certificate
	if _, err := s.Cluster.Find(ctx, key, &c); err != nil {
		return err
	}
	certified, err := s.certifiedNames(ctx, reader, key)
	if err != nil {
		return err
	}
	out, now := leftOutOf(&c), time.Now()
	for name, cause := range s.Unprovable.take(reader, key) {
		// A name that is in the present certificate is not dropped for one failure, while that certificate has time left.
		keepTrying := slices.Contains(certified, name) && c.Status.FailedIssuanceAttempts+1 < attemptsForKnownName && !nearExpiry(&c, now)
		if earlier := out[name]; !keepTrying && !now.Before(earlier.Retry) && slices.Contains(names, name) {
			wait := fault.Backoff(time.Hour, 24*time.Hour, earlier.Failures+1)
			out[name], result.justLeftOut = leftOutName{Cause: cause, Failures: earlier.Failures + 1, Retry: now.Add(wait).UTC().Truncate(time.Second)}, true
		}
	}
	maps.DeleteFunc(out, func(name string, o leftOutName) bool {
		return !slices.Contains(names, name) || slices.Contains(certified, name) && !now.Before(o.Retry)
	})
	var selected []string
	for _, name := range names {
		switch o := out[name]; {
		case now.Before(o.Retry):
			result.notes = append(result.notes, fmt.Sprintf("%s is left out of the certificate %s until %s: %s", name, key.Name, o.Retry.Format(time.RFC3339), o.Cause))
			result.again = fault.Earliest(result.again, o.Retry)
		case len(selected) >= room:
			result.notes = append(result.notes, fmt.Sprintf("%s is left out of the certificate %s, which has %d names; add a listener with another Secret", name, key.Name, maxNames))
		default:
			selected = append(selected, name)
		}
	}
	slices.Sort(selected)
	result.hosts[key.Name] = selected
	if len(out) > 0 {
		encoded, _ := json.Marshal(out) // It holds only strings, numbers and times.
		result.annotations[key.Name] = string(encoded)
	}
	return nil
}

// certifiedNames are those of the certificate in a Secret.
func (s *shim) certifiedNames(ctx context.Context, reader work.Reader, key work.Key) ([]string, error) {
	secret, err := reader.Secret(ctx, key.Namespace, key.Name)
	if err != nil || secret == nil {
		return nil, err
	}
	if held, err := tlssecret.Read(secret); err == nil && !held.Stamp.Temporary {
		return held.Leaf().DNSNames, nil
	}
	return nil, nil
}

// nearExpiry says that less than a sixth of the certificate's life is left.
func nearExpiry(c *certmanager.Certificate, now time.Time) bool {
	from, until := c.Status.NotBefore, c.Status.NotAfter
	return from == nil || until == nil || until.Sub(now) < until.Sub(from.Time)/6
}
