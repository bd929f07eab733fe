package manifest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// duplicate is a second description of an object, which differs from the first.
type duplicate struct {
	*document
	err error
}

// gather joins the documents of all files. An object that two of them describe
// differently is left out, with an error, if any name depends on the difference.
func (f *Files) gather() (map[claim.Ref]*document, []error) {
	all, pathOf := map[claim.Ref]*document{}, map[claim.Ref]string{}
	var duplicates []duplicate
	for _, path := range slices.Sorted(maps.Keys(f.files)) {
		for _, d := range f.files[path].documents {
			switch first := all[d.ref]; {
			case f.inOtherNamespace(d):
			case first == nil:
				all[d.ref], pathOf[d.ref] = d, path
			case !first.equal(d):
				err := fmt.Errorf("%s: line %d: %s is also in %s at line %d, and differs; keep one", path, d.line, d.ref, pathOf[d.ref], first.line)
				duplicates = append(duplicates, duplicate{d, err})
			}
		}
	}
	var errs []error
	for _, d := range f.significantDuplicates(duplicates, all) {
		delete(all, d.ref)
		errs = append(errs, d.err)
	}
	return all, errs
}

func (f *Files) inOtherNamespace(d *document) bool {
	return d.object != nil && f.Namespace != "" && d.ref.Namespace != "" && d.ref.Namespace != f.Namespace && slices.Contains(f.reader.Kinds, d.ref.Kind)
}

func (d *document) equal(o *document) bool {
	return d == o || o != nil && reflect.DeepEqual(d.object, o.object) && reflect.DeepEqual(d.config, o.config)
}

// significantDuplicates returns the duplicates that would change a claim or a provider if they took the first's place.
func (f *Files) significantDuplicates(duplicates []duplicate, all map[claim.Ref]*document) []duplicate {
	if len(duplicates) == 0 {
		return nil
	}
	changes := &changeCounter{}
	trial := source.NewIndex(f.reader, changes, nil)
	for _, kind := range source.RelatedKinds() {
		trial.Loaded(kind, nil)
	}
	set := func(d *document) {
		f.setRelated(trial, d.ref, d)
		f.setSource(trial, d.ref, d)
	}
	for _, d := range all {
		f.setRelated(trial, d.ref, d)
	}
	for _, d := range all {
		f.setSource(trial, d.ref, d)
	}
	secrets := secretsInUse(all)
	return slices.DeleteFunc(duplicates, func(d duplicate) bool {
		if d.config != nil {
			return d.ref.Kind == secretKind && !secrets[d.ref.Name]
		}
		before := changes.count
		set(d.document)
		set(all[d.ref])
		return changes.count == before
	})
}

// secretsInUse has the names of the Secrets that DNSProviders refer to.
func secretsInUse(all map[claim.Ref]*document) map[string]bool {
	names := map[string]bool{}
	for _, d := range all {
		var provider dnsprovider.DNSProvider
		// One that does not decode is reported elsewhere, and uses no Secret.
		if d.ref.Kind == providerKind && runtime.DefaultUnstructuredConverter.FromUnstructured(d.config.Object, &provider) == nil {
			for _, ref := range provider.Spec.SecretRefs() {
				names[ref.Name] = true
			}
		}
	}
	return names
}

type changeCounter struct{ count int }

func (c *changeCounter) Put(*claim.Object, bool) { c.count++ }
func (c *changeCounter) Delete(claim.Ref, bool)  { c.count++ }
