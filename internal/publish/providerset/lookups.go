package providerset

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// setService tells the engine the address of a Service that is a default target.
// found is nil if the Service does not exist, or if err says why it cannot be read.
func (s *Set) setService(ref claim.Ref, found *corev1.Service, err error) {
	address := claim.Target{Origin: "the address of " + ref.String()}
	if found != nil && err == nil {
		address.Data, err = source.ServiceAddress(found)
	}
	switch {
	case err != nil:
		address.Origin += fmt.Sprintf(", which cannot be read (%v)", err)
	case found == nil:
		address.Origin += ", which does not exist"
	}
	s.config.Engine.SetServiceAddress(ref, address)
}

// specsInUse lists the specs of the static providers and of objects.
func (s *Set) specsInUse(objects []object) (specs []*dnsprovider.Spec) {
	for _, c := range s.config.Static {
		specs = append(specs, &c.Spec)
	}
	for _, o := range objects {
		specs = append(specs, &o.Spec)
	}
	return specs
}

// selectsNamespaces reports whether a provider needs the labels of namespaces.
func selectsNamespaces(spec *dnsprovider.Spec) bool {
	for _, rule := range spec.Allow {
		if rule.NamespaceSelector != nil {
			return true
		}
	}
	return false
}
