// Package providerset keeps the engine's providers in line with their descriptions:
// flags, DNSProvider objects, and the credentials that both refer to.
package providerset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// fileInterval is how often credential files are read again.
const fileInterval = 2 * time.Second

// Engine is the part of the engine that holds providers.
type Engine interface {
	Holds() []engine.Hold
	SetProvider(engine.ProviderSpec)
	RemoveProvider(name string)
	Providers() []engine.ProviderStatus
	SetNamespaces(engine.Namespaces)
	SetServiceAddress(service claim.Ref, address claim.Target)
}

// Config describes a Set.
type Config struct {
	Engine Engine
	// Static providers last as long as the process, and no object can replace one.
	Static []*descriptor.Config
	// Owner is the install's --owner. A DNSProvider that names another is not used.
	Owner string
	// SecretNamespace is the namespace of a Secret whose reference names none.
	SecretNamespace string
	// Process is that of descriptor.New.
	Process descriptor.Process
	Log     *slog.Logger
}

// Set replaces a provider only when its description or a credential changed.
type Set struct {
	config Config

	mu    sync.Mutex
	given map[string]entry
}

// entry is what the set remembers of a provider.
type entry struct {
	// digest is of its latest description and credentials.
	digest [sha256.Size]byte
	// serves says that the engine has a built-in server, whose names would stop resolving without it.
	serves bool
	// refused is why the latest description did not replace that server.
	refused error
	// ignored is why one of its allow rules allows nothing.
	ignored error
}

// New gives the static providers to the engine. One that cannot be made is an error.
func New(config Config) (*Set, error) {
	s := &Set{config: config, given: map[string]entry{}}
	for _, c := range config.Static {
		// A mistake in a flag is found at start, when it can be corrected at once.
		_, err := s.put(c, c.Secret, nil)
		if err = cmp.Or(err, s.given[c.Name].ignored); err != nil {
			return nil, fmt.Errorf("the provider %s: %w", c.Name, err)
		}
	}
	return s, nil
}

// FollowFiles picks up changes to the static providers' credential files until ctx ends.
func (s *Set) FollowFiles(ctx context.Context) {
	if !slices.ContainsFunc(s.config.Static, (*descriptor.Config).ReadsFiles) {
		return
	}
	for tick := time.Tick(fileInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		for _, c := range s.config.Static {
			s.update(c, c.Secret, nil)
		}
	}
}

// update calls put, and logs the outcome.
func (s *Set) update(c *descriptor.Config, secrets descriptor.Secrets, broken error, lastZones ...record.Name) {
	if changed, err := s.put(c, secrets, broken, lastZones...); err != nil {
		s.config.Log.Warn("the provider cannot be used; its records stay as they are", "provider", c.Name, "error", err)
	} else if ignored := s.ignoredRule(c.Name); changed && ignored != nil {
		s.config.Log.Warn("the provider has a malformed rule", "provider", c.Name, "error", ignored)
	} else if changed {
		s.config.Log.Info("the provider is configured", "provider", c.Name, "type", c.Spec.Types()[0])
	}
}

// put gives c to the engine if c or its credentials have changed. broken says
// that c was decoded only in part. The error says why the changed provider cannot be used.
func (s *Set) put(c *descriptor.Config, secrets descriptor.Secrets, broken error, lastZones ...record.Name) (changed bool, err error) {
	// Each value is read once, so that the digest is that of the provider.
	values, unread := map[dnsprovider.SecretRef]secret.Text{}, error(nil)
	sum := sha256.New()
	for _, ref := range c.Spec.SecretRefs() {
		value, err := secrets(ref)
		values[ref], unread = value, cmp.Or(unread, err)
		fmt.Fprintf(sum, "%q", value.Reveal())
	}
	// The errors are part of the digest, since JSON does not tell an empty list, which is invalid, from a missing one.
	spec, ignored, invalid := rules(c)
	spec.LastZones = lastZones
	fmt.Fprint(sum, broken, ignored, invalid, unread)
	if err := json.NewEncoder(sum).Encode(c.Spec); err != nil {
		return false, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	was, now := s.given[c.Name], entry{digest: [sha256.Size]byte(sum.Sum(nil)), ignored: ignored}
	if was.digest == now.digest {
		return false, nil
	}
	if spec.Err = cmp.Or(broken, invalid, unread); spec.Err == nil {
		spec.Provider, spec.Err = s.build(c, values)
	}
	if spec.Err != nil && was.serves {
		spec.Err = fmt.Errorf("%w; the built-in server goes on with its last valid spec until signpost restarts", spec.Err)
		now.serves, now.refused = true, spec.Err
	} else {
		now.serves = spec.Err == nil && c.Spec.Builtin != nil
		s.config.Engine.SetProvider(spec)
	}
	s.given[c.Name] = now
	return true, spec.Err
}

func (s *Set) build(c *descriptor.Config, values map[dnsprovider.SecretRef]secret.Text) (provider.Provider, error) {
	p, err := descriptor.New(&c.Spec, func(ref dnsprovider.SecretRef) (secret.Text, error) { return values[ref], nil }, s.config.Process)
	if err != nil || c.KeepZone == nil {
		return p, err
	}
	return filteredProvider{p, c.KeepZone}, nil
}

// refusal says why the current spec of a DNSProvider was not given to the engine, or is nil.
func (s *Set) refusal(name string) error {
	if s.isStatic(name) {
		return descriptor.Invalid(errTaken(name))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.given[name].refused
}

func (s *Set) ignoredRule(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.given[name].ignored
}

// isForThisInstall is false for a DNSProvider that names another owner.
func (s *Set) isForThisInstall(o object) bool {
	owner := strings.TrimSpace(o.Spec.Owner)
	return owner == "" || owner == s.config.Owner
}

// object is a DNSProvider as it was read.
type object struct {
	*dnsprovider.DNSProvider
	// err says that it could be decoded only in part.
	err error
	// waiting says that its Secrets, its default Service or the namespaces have not been looked at yet.
	waiting bool
}

// secretLookup returns nil for a Secret that does not exist.
type secretLookup func(types.NamespacedName) (*corev1.Secret, error)

// setObjects makes objects the providers beside the static ones.
func (s *Set) setObjects(objects []object, lookup secretLookup) {
	named := map[string]bool{}
	for _, o := range objects {
		if named[o.Name] = true; o.waiting || s.isStatic(o.Name) {
			continue
		}
		var broken error
		if o.err != nil {
			broken = descriptor.Invalid(o.err)
		}
		secrets := func(ref dnsprovider.SecretRef) (secret.Text, error) { return s.value(ref, lookup) }
		s.update(&descriptor.Config{Name: o.Name, Spec: o.Spec}, secrets, broken, zonesInStatus(o.Status)...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.given {
		if !named[name] && !s.isStatic(name) {
			delete(s.given, name)
			s.config.Engine.RemoveProvider(name)
			s.config.Log.Info("the provider is gone; its records stay as they are", "provider", name)
		}
	}
}

// zonesInStatus lists the zones that a provider had when its status was last written.
func zonesInStatus(status dnsprovider.Status) (zones []record.Name) {
	for _, z := range status.Zones {
		if name, err := record.ParseName(z.Name); err == nil && !slices.Contains(zones, name) {
			zones = append(zones, name)
		}
	}
	return zones
}

func (s *Set) isStatic(name string) bool {
	return slices.ContainsFunc(s.config.Static, func(c *descriptor.Config) bool { return c.Name == name })
}

func (s *Set) secretName(ref dnsprovider.SecretRef) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, s.config.SecretNamespace), Name: ref.Name}
}

func (s *Set) value(ref dnsprovider.SecretRef, lookup secretLookup) (secret.Text, error) {
	at := s.secretName(ref)
	unavailable := func(format string, args ...any) (secret.Text, error) {
		return secret.Text{}, fault.NeedsPerson(descriptor.ReasonSecretUnavailable, "the Secret %s %s", at, fmt.Sprintf(format, args...))
	}
	found, err := lookup(at)
	switch {
	case err != nil:
		return unavailable("cannot be read: %v", err)
	case found == nil:
		return unavailable("does not exist")
	}
	data, ok := found.Data[ref.Key]
	value := secret.New(string(data))
	switch {
	case !ok:
		// The other keys are not listed: after a typo such as {token:VALUE}, one of them is the value.
		return unavailable(`has no key %q; in YAML, a space must follow the key's colon`, ref.Key)
	case value.Empty():
		return unavailable("has an empty value under the key %q", ref.Key)
	}
	return value, nil
}
