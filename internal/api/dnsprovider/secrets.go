package dnsprovider

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// backend is a field of Spec that describes an account or server.
//
// +kubebuilder:object:generate=false
type backend interface {
	// secretRefs lists its references to Secrets, with nil for those not set.
	secretRefs() []*SecretRef
}

func (c *Cloudflare) secretRefs() []*SecretRef {
	return []*SecretRef{c.APITokenSecretRef, c.APIKeySecretRef}
}

func (r *RFC2136) secretRefs() []*SecretRef {
	if r.TSIG == nil {
		return r.TLS.refs()
	}
	return append(r.TLS.refs(), &r.TSIG.SecretRef)
}

func (r *Route53) secretRefs() []*SecretRef {
	return []*SecretRef{r.AccessKeyIDSecretRef, r.SecretAccessKeySecretRef}
}

func (*Builtin) secretRefs() []*SecretRef    { return nil }
func (p *PowerDNS) secretRefs() []*SecretRef { return append(p.TLS.refs(), &p.APIKeySecretRef) }
func (*Webhook) secretRefs() []*SecretRef    { return nil }
func (d *DynDNS2) secretRefs() []*SecretRef  { return []*SecretRef{&d.PasswordSecretRef} }
func (g *Google) secretRefs() []*SecretRef   { return []*SecretRef{g.ServiceAccountSecretRef} }
func (a *Azure) secretRefs() []*SecretRef    { return []*SecretRef{a.ClientSecretSecretRef} }
func (p *PiHole) secretRefs() []*SecretRef   { return append(p.TLS.refs(), p.PasswordSecretRef) }
func (a *AdGuard) secretRefs() []*SecretRef  { return append(a.TLS.refs(), a.PasswordSecretRef) }

func (l *LibDNS) secretRefs() (refs []*SecretRef) {
	for _, name := range slices.Sorted(maps.Keys(l.SecretRefs)) {
		refs = append(refs, new(l.SecretRefs[name]))
	}
	return refs
}

func (t *TLS) refs() []*SecretRef {
	if t == nil {
		return nil
	}
	return []*SecretRef{t.CASecretRef, t.CertSecretRef, t.KeySecretRef}
}

// backends has the backends that the spec sets, by their field names.
func (s *Spec) backends() map[string]backend {
	set := map[string]backend{}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if b, ok := value.Interface().(backend); ok && !value.IsNil() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			set[name] = b
		}
	}
	return set
}

// Types lists the backends that the spec sets, by their field names. A valid spec has one.
func (s *Spec) Types() []string { return slices.Sorted(maps.Keys(s.backends())) }

// ReplaceSecretRefs puts what replace returns in the place of each reference.
func (s *Spec) ReplaceSecretRefs(replace func(SecretRef) SecretRef) {
	for _, b := range s.backends() {
		// A map's values cannot be changed through pointers.
		if l, ok := b.(*LibDNS); ok {
			for name, ref := range l.SecretRefs {
				l.SecretRefs[name] = replace(ref)
			}
			continue
		}
		for _, ref := range b.secretRefs() {
			if ref != nil {
				*ref = replace(*ref)
			}
		}
	}
}

// SecretRefs lists every value that the spec reads from a Secret.
func (s *Spec) SecretRefs() (refs []SecretRef) {
	backends := s.backends()
	for _, name := range slices.Sorted(maps.Keys(backends)) {
		for _, ref := range backends[name].secretRefs() {
			if ref != nil {
				refs = append(refs, *ref)
			}
		}
	}
	return refs
}
