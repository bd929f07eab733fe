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
	// Home is the namespace of a Secret whose reference names none.
	Home string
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
	r := &Set{config: config, given: map[string]entry{}}
	for _, c := range config.Static {
		// A mistake in a flag is found at start, when it can be corrected at once.
		_, err := r.put(c, c.Secret, nil)
		if err = cmp.Or(err, r.given[c.Name].ignored); err != nil {
			return nil, fmt.Errorf("the provider %s: %w", c.Name, err)
		}
	}
	return r, nil
}

// FollowFiles picks up changes to the static providers' credential files until ctx ends.
func (r *Set) FollowFiles(ctx context.Context) {
	if !slices.ContainsFunc(r.config.Static, (*descriptor.Config).ReadsFiles) {
		return
	}
	for tick := time.Tick(fileInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		for _, c := range r.config.Static {
			r.update(c, c.Secret, nil)
		}
	}
}

// update is put for a process that goes on whatever happens.
func (r *Set) update(c *descriptor.Config, secrets descriptor.Secrets, broken error, lastZones ...record.Name) {
	if changed, err := r.put(c, secrets, broken, lastZones...); err != nil {
		r.config.Log.Warn("the provider cannot be used; its records stay as they are", "provider", c.Name, "error", err)
	} else if ignored := r.ignoredRule(c.Name); changed && ignored != nil {
		r.config.Log.Warn("the provider has a malformed rule", "provider", c.Name, "error", ignored)
	} else if changed {
		r.config.Log.Info("the provider is configured", "provider", c.Name, "type", c.Spec.Types()[0])
	}
}

// put hands c to the engine unless it has it already. If broken is set, c is
// known only in part. The error is why a description that changed cannot work.
func (r *Set) put(c *descriptor.Config, secrets descriptor.Secrets, broken error, lastZones ...record.Name) (changed bool, err error) {
	// Each value is read once, so that the digest is that of the provider.
	values, unread := map[dnsprovider.SecretRef]secret.Text{}, error(nil)
	sum := sha256.New()
	for _, ref := range c.Spec.SecretRefs() {
		value, err := secrets(ref)
		values[ref], unread = value, cmp.Or(unread, err)
		fmt.Fprintf(sum, "%q", value.Reveal())
	}
	// JSON leaves out an empty list, which is a mistake where a missing one is none.
	spec, ignored, invalid := rules(c)
	spec.LastZones = lastZones
	fmt.Fprint(sum, broken, ignored, invalid, unread)
	if err := json.NewEncoder(sum).Encode(c.Spec); err != nil {
		return false, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	was, now := r.given[c.Name], entry{digest: [sha256.Size]byte(sum.Sum(nil)), ignored: ignored}
	if was.digest == now.digest {
		return false, nil
	}
	if spec.Err = cmp.Or(broken, invalid, unread); spec.Err == nil {
		spec.Provider, spec.Err = r.build(c, values)
	}
	if spec.Err != nil && was.serves {
		spec.Err = fmt.Errorf("%w; the built-in server goes on with its last valid spec until signpost restarts", spec.Err)
		now.serves, now.refused = true, spec.Err
	} else {
		now.serves = spec.Err == nil && c.Spec.Builtin != nil
		r.config.Engine.SetProvider(spec)
	}
	r.given[c.Name] = now
	return true, spec.Err
}

func (r *Set) build(c *descriptor.Config, values map[dnsprovider.SecretRef]secret.Text) (provider.Provider, error) {
	p, err := descriptor.New(&c.Spec, func(ref dnsprovider.SecretRef) (secret.Text, error) { return values[ref], nil }, r.config.Process)
	if err != nil || c.KeepZone == nil {
		return p, err
	}
	return narrowed{p, c.KeepZone}, nil
}

// refusal is why the engine does not have the object of that name as it is written, if it does not.
func (r *Set) refusal(name string) error {
	if r.isStatic(name) {
		return descriptor.Invalid(errTaken(name))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.given[name].refused
}

func (r *Set) ignoredRule(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.given[name].ignored
}

// isForThisInstall is false for a DNSProvider that names another owner.
func (r *Set) isForThisInstall(o object) bool {
	owner := strings.TrimSpace(o.Spec.Owner)
	return owner == "" || owner == r.config.Owner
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

// declare makes objects the providers beside the static ones.
func (r *Set) declare(objects []object, lookup secretLookup) {
	named := map[string]bool{}
	for _, o := range objects {
		if named[o.Name] = true; o.waiting || r.isStatic(o.Name) {
			continue
		}
		var broken error
		if o.err != nil {
			broken = descriptor.Invalid(o.err)
		}
		secrets := func(ref dnsprovider.SecretRef) (secret.Text, error) { return r.value(ref, lookup) }
		r.update(&descriptor.Config{Name: o.Name, Spec: o.Spec}, secrets, broken, zonesInStatus(o.Status)...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.given {
		if !named[name] && !r.isStatic(name) {
			delete(r.given, name)
			r.config.Engine.RemoveProvider(name)
			r.config.Log.Info("the provider is gone; its records stay as they are", "provider", name)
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

func (r *Set) isStatic(name string) bool {
	return slices.ContainsFunc(r.config.Static, func(c *descriptor.Config) bool { return c.Name == name })
}

func (r *Set) place(ref dnsprovider.SecretRef) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, r.config.Home), Name: ref.Name}
}

func (r *Set) value(ref dnsprovider.SecretRef, lookup secretLookup) (secret.Text, error) {
	at := r.place(ref)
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
		// The other keys are not listed: after a slip such as {token:VALUE}, one of them is the value.
		return unavailable(`has no key %q; in YAML, a space must follow the key's colon`, ref.Key)
	case value.Empty():
		return unavailable("has an empty value under the key %q", ref.Key)
	}
	return value, nil
}
