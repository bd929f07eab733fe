package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Template makes names from an object, as in {{.Name}}.{{.Namespace}}.example.com.
type Template struct {
	// byKind has one copy for each kind, because isSource depends on the kind.
	byKind map[claim.Kind]*template.Template
}

// ParseTemplate reads Go templates, each of which gives a list of names. With
// no text it returns nil.
func ParseTemplate(texts ...string) (*Template, error) {
	text := strings.Join(texts, ",")
	if len(splitList(text)) == 0 {
		return nil, nil
	}
	t := &Template{byKind: map[claim.Kind]*template.Template{}}
	for _, kind := range ClaimingKinds() {
		compiled, err := template.New("name").Funcs(templateFuncs(kind)).Parse(text)
		if err != nil {
			return nil, fmt.Errorf("the template does not parse: %w", err)
		}
		t.byKind[kind] = compiled
	}
	return t, nil
}

// templateResults are what the templates gave for one object.
type templateResults struct {
	names, targets, pairs []string
	err                   error
}

func (r *Reader) runTemplates(kind claim.Kind, o metav1.Object) (results templateResults) {
	run := func(t *Template, flag string) string {
		text, err := t.run(kind, o)
		if err != nil && results.err == nil {
			results.err = fmt.Errorf("%s: %w", flag, err)
		}
		return text
	}
	if r.NameTemplate != nil && kind != claim.DNSEndpoint && !slices.Contains(r.NoTemplateFor, kind) {
		switch needsTargets := slices.Contains(r.TemplateTargetsFor, kind); {
		case !needsTargets:
			results.names = splitList(run(r.NameTemplate, "--fqdn-template"))
		case r.TargetTemplate != nil:
			results.names, results.targets = splitList(run(r.NameTemplate, "--fqdn-template")), splitList(run(r.TargetTemplate, "--target-template"))
		}
	}
	if r.PairTemplate != nil && slices.Contains(r.PairTemplateFor, kind) {
		for pair := range strings.SplitSeq(run(r.PairTemplate, "--fqdn-target-template"), ",") {
			if pair = strings.TrimSpace(pair); pair != "" {
				results.pairs = append(results.pairs, pair)
			}
		}
	}
	return results
}

// templateNames are the names from NameTemplate that point where the object's other names do.
func (b *builder) templateNames() []record.Name {
	pairsComeFirst := len(b.templated.pairs) > 0 && !b.CombineTemplate
	if !b.wantsSpec() && !b.hostname.given || pairsComeFirst || slices.Contains(b.TemplateTargetsFor, b.Kind) {
		return nil
	}
	return b.parseTemplateNames(b.templated.names)
}

func (b *builder) parseTemplateNames(texts []string) []record.Name {
	names, err := parseEach(texts, record.ParseName)
	if err != nil {
		err = fmt.Errorf("--fqdn-template: %w", err)
	}
	if err = cmp.Or(b.templated.err, err); err != nil {
		b.fail(ReasonTemplateFailed, "%v; name the object with %shostname", err, Prefix)
	}
	return names
}

// givesNoRecords says that none of the claims so far is known to have a target.
func (b *builder) givesNoRecords() bool {
	hasTarget := func(c claim.Claim) bool { return len(c.Target.Data) > 0 || c.Target.Kind.Public() }
	return b.view.Err() == nil && !b.hasNodePorts && !slices.ContainsFunc(b.claims, hasTarget)
}

// claimTemplateTargets claims the names whose targets come from a template too,
// for an object that has no other name with a target.
// A target that is empty, as a field is before it is filled in, is unknown.
func (b *builder) claimTemplateTargets() {
	if b.PairTemplate == nil && b.TargetTemplate == nil || !b.wantsSpec() {
		return
	}
	if !b.givesNoRecords() && !b.CombineTemplate {
		return
	}
	claimNames := func(hosts, targets []string) {
		c := claim.Claim{Providers: b.providers, Target: b.targetOf("the template's targets", parseData(targets...))}
		c.Target.Kind = claim.Fixed
		b.claimEach(sortedSet(b.parseTemplateNames(hosts)), c)
	}
	targetsOf := map[string][]string{}
	for _, pair := range b.templated.pairs {
		host, target, ok := strings.Cut(pair, ":")
		if host = strings.TrimSpace(host); !ok || host == "" {
			b.fail(ReasonTemplateFailed, "--fqdn-target-template: %.80q is not HOST:TARGET", pair)
			continue
		}
		targetsOf[host] = append(targetsOf[host], strings.TrimSpace(target))
	}
	for _, host := range slices.Sorted(maps.Keys(targetsOf)) {
		claimNames([]string{host}, targetsOf[host])
	}
	if b.templated.err != nil || slices.Contains(b.TemplateTargetsFor, b.Kind) && (len(targetsOf) == 0 || b.CombineTemplate) {
		claimNames(b.templated.names, b.templated.targets)
	}
}

func (t *Template) run(kind claim.Kind, object any) (string, error) {
	if o, ok := object.(*hostObject); ok {
		object = o.forTemplate()
	}
	// The items of a list of a built-in kind come without these, and templates use them.
	if o, ok := object.(runtime.Object); ok && o.GetObjectKind().GroupVersionKind().Empty() {
		api := APIOf(kind)
		o.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Group: api.Groups[0], Version: "v1", Kind: api.Name})
	}
	var out templateOutput
	if err := t.byKind[kind].Execute(&out, object); err != nil {
		return "", err
	}
	return string(out.text), nil
}

// maxTemplateOutput has room for MaxNames names.
const maxTemplateOutput = 4 << 20

var errTemplateOutput = fmt.Errorf("it gives more than %d MiB of text, which is the limit", maxTemplateOutput>>20)

// templateOutput stops a template that an object's annotations make endless.
type templateOutput struct{ text []byte }

func (o *templateOutput) Write(p []byte) (int, error) {
	if len(o.text)+len(p) > maxTemplateOutput {
		return 0, errTemplateOutput
	}
	o.text = append(o.text, p...)
	return len(p), nil
}

func replace(old, with, s string) (string, error) {
	if len(s)+strings.Count(s, old)*len(with) > maxTemplateOutput {
		return "", errTemplateOutput
	}
	return strings.ReplaceAll(s, old, with), nil
}

func templateFuncs(kind claim.Kind) template.FuncMap {
	return template.FuncMap{
		"contains":   strings.Contains,
		"trimPrefix": strings.TrimPrefix,
		"trimSuffix": strings.TrimSuffix,
		"trim":       strings.TrimSpace,
		"toLower":    strings.ToLower,
		"replace":    replace,
		"isIPv4":     func(s string) bool { a, err := netip.ParseAddr(s); return err == nil && a.Is4() },
		"isIPv6":     func(s string) bool { a, err := netip.ParseAddr(s); return err == nil && a.Is6() },
		"hasKey":     func(m map[string]string, key string) bool { _, ok := m[key]; return ok },
		"fromJson": func(s string) (v any) {
			_ = json.Unmarshal([]byte(s), &v) // What does not parse is nil, which a template can test.
			return v
		},
		"isSource": func(word string) bool { return kindIs(kind, word) },
	}
}
