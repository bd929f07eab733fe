package providerset

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
)

// SetManifests makes the DNSProviders among manifests the providers beside the
// static ones, with the Secrets among them. related has the manifests' Namespaces and Services.
func (s *Set) SetManifests(manifests []*unstructured.Unstructured, related ...metav1.Object) {
	var objects []object
	var ignored []error
	secrets := map[types.NamespacedName]*unstructured.Unstructured{}
	for _, m := range manifests {
		switch name := m.GetName(); {
		case m.GetKind() == "Secret":
			secrets[s.secretName(dnsprovider.SecretRef{Namespace: m.GetNamespace(), Name: name})] = m
		case m.GetKind() != dnsprovider.Kind.Kind:
		case name == "":
			ignored = append(ignored, errors.New("a DNSProvider has no name"))
		case s.isStatic(name):
			ignored = append(ignored, errTaken(name))
		case slices.ContainsFunc(objects, func(o object) bool { return o.Name == name }):
			ignored = append(ignored, fmt.Errorf("the DNSProvider %s is there twice, and the first counts", name))
		default:
			objects = append(objects, decodeProvider(m))
		}
	}
	objects = slices.DeleteFunc(objects, func(o object) bool { return !s.isForThisInstall(o) })
	s.setRelated(s.specsInUse(objects), related)
	s.setObjects(objects, func(at types.NamespacedName) (*corev1.Secret, error) { return decodeSecret(secrets[at]) })
	if len(ignored) > 0 {
		s.config.Log.Warn("a DNSProvider is ignored", "error", errors.Join(ignored...))
	}
}

// setRelated tells the engine what the providers need to know of Namespaces and Services.
func (s *Set) setRelated(specs []*dnsprovider.Spec, related []metav1.Object) {
	labels, services := map[string]claim.LabelSet{}, map[claim.Ref]*corev1.Service{}
	for _, o := range related {
		switch o := o.(type) {
		case *corev1.Namespace:
			// The API server adds this label to every namespace.
			labels[o.Name] = claim.NewLabelSet(k8slabels.Merge(o.Labels, k8slabels.Set{corev1.LabelMetadataName: o.Name}))
		case *corev1.Service:
			services[claim.Ref{Kind: claim.Service, Namespace: o.Namespace, Name: o.Name}] = o
		}
	}
	if slices.ContainsFunc(specs, selectsNamespaces) {
		s.config.Engine.SetNamespaces(engine.Namespaces{Labels: labels})
	}
	for _, spec := range specs {
		if ref, ok := defaultService(spec.DefaultTarget); ok {
			s.setService(ref, services[ref], nil)
		}
	}
}

func errTaken(name string) error {
	return fmt.Errorf("flags or variables already describe a provider called %s; give the DNSProvider another name", name)
}

// decodeProvider is strict, as the API server would be: a misspelt "allow" must not allow everything.
func decodeProvider(m *unstructured.Unstructured) object {
	o := object{DNSProvider: &dnsprovider.DNSProvider{}}
	o.err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(m.Object, o.DNSProvider, true)
	o.Name = m.GetName()
	return o
}

func decodeSecret(m *unstructured.Unstructured) (*corev1.Secret, error) {
	if m == nil {
		return nil, nil
	}
	s := &corev1.Secret{}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(m.Object, s) != nil {
		// The decoder's own words may quote a value.
		return nil, errors.New("its data must be base64, and its stringData text")
	}
	if s.Data == nil {
		s.Data = map[string][]byte{}
	}
	for key, text := range s.StringData {
		s.Data[key] = []byte(text)
	}
	return s, nil
}
