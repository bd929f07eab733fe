package source

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// world is an Index with a sink that remembers.
type world struct {
	t       testing.TB
	reader  *Reader
	index   *Index
	objects map[claim.Ref]*claim.Object
	calls   []string
}

func (w *world) Put(o *claim.Object, seen bool) {
	w.objects[o.Ref], w.calls = o, append(w.calls, fmt.Sprintf("put %s seen=%t", o.Name, seen))
}

func (w *world) Delete(ref claim.Ref, seen bool) {
	delete(w.objects, ref)
	w.calls = append(w.calls, fmt.Sprintf("delete %s seen=%t", ref.Name, seen))
}

// newWorld has every related kind loaded.
func newWorld(t testing.TB, o Options) *world {
	w := &world{t: t, reader: NewReader(o), objects: map[claim.Ref]*claim.Object{}}
	w.index = NewIndex(w.reader, w, nil)
	for _, kind := range RelatedKinds() {
		w.index.Loaded(kind, nil)
	}
	return w
}

var shorthand = strings.NewReplacer("s/", Prefix, "e/", ExternalDNSPrefix, "a/", ExternalDNSAlphaPrefix, "d/", DynamicDNSPrefix)

// decodeObject reads "KIND [NAMESPACE/]NAME {ANNOTATIONS} FIELDS", the last two in
// YAML's flow style. Annotation prefixes are shortened to s/, e/, a/ and d/.
func decodeObject(t testing.TB, text string) (claim.Kind, metav1.Object) {
	t.Helper()
	parts := strings.SplitN(text, " ", 3)
	api := APIOf(claim.Kind(parts[0]))
	annotations, fields, _ := strings.Cut(parts[2], "}")
	o := api.New()
	var short map[string]string
	for yamlText, into := range map[string]any{annotations + "}": &short, "{" + fields + "}": o} {
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(yamlText, "\t", " ")), into); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	long := map[string]string{}
	for key, value := range short {
		if key[1] == '/' {
			key = shorthand.Replace(key[:2]) + key[2:]
		}
		long[key] = value
	}
	namespace, name := cutNamespace(parts[1], "ns")
	o.SetAnnotations(long)
	if o.SetName(name); !api.Cluster {
		o.SetNamespace(namespace)
	}
	return api.Kind, o
}

func (w *world) apply(objects ...string) *world {
	w.t.Helper()
	for _, text := range objects {
		kind, o := decodeObject(w.t, text)
		if slices.Contains(RelatedKinds(), kind) {
			w.index.SetRelated(RefTo(kind, o), w.reader.Relate(o))
		}
		if slices.Contains(w.reader.Kinds, kind) {
			w.index.Set(RefTo(kind, o), w.reader.Read(kind, o, nil))
		}
	}
	return w
}

// lines has one for each claim, and "!Reason" for each problem, with a "+" if the object is incomplete.
func (w *world) lines() (lines []string) {
	for _, o := range w.objects {
		for _, c := range o.Claims {
			lines = append(lines, describe(c))
		}
		for _, p := range o.Problems {
			lines = append(lines, "!"+string(p.Reason)+map[bool]string{true: "+"}[!o.Complete])
		}
		if !o.Complete && len(o.Problems) == 0 {
			lines = append(lines, "incomplete")
		}
	}
	slices.Sort(lines)
	return lines
}

func (w *world) expect(want ...string) {
	w.t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), w.lines()); diff != "" {
		w.t.Errorf("(-want +got):\n%s%s", diff, w.messages())
	}
}

func (w *world) expectCalls(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.calls, want) {
		w.t.Errorf("the sink got %q, want %q", w.calls, want)
	}
	w.calls = nil
}

func (w *world) messages() (all string) {
	for _, o := range w.objects {
		for _, p := range o.Problems {
			all += p.Message + "\n"
		}
	}
	return all
}

// describeTarget marks with "~" a target that a provider's default may replace, with "?" one that is unknown, and with "…" one that is partial.
func describeTarget(t claim.Target) string {
	text := map[claim.TargetKind]string{claim.Default: "~", claim.PublicIP: "public-ip", claim.PublicIPv4: "public-ipv4", claim.PublicIPv6: "public-ipv6"}[t.Kind]
	var values []string
	for _, d := range t.Data {
		if d.Type == record.A || d.Type == record.AAAA || d.Type == record.CNAME {
			values = append(values, string(d.Value))
		} else {
			values = append(values, string(d.Type)+" "+string(d.Value))
		}
	}
	if len(values) == 0 && t.Kind <= claim.Fixed {
		return text + "?"
	}
	if t.Partial {
		values = append(values, "…")
	}
	return text + strings.Join(values, ",")
}

func describe(c claim.Claim) string {
	parts := []string{string(c.Name), describeTarget(c.Target)}
	add := func(present bool, key string, value any) {
		if present {
			parts = append(parts, fmt.Sprintf("%s=%v", key, value))
		}
	}
	for _, provider := range slices.Sorted(maps.Keys(c.TargetAt)) {
		add(true, "@"+provider, describeTarget(c.TargetAt[provider]))
	}
	o, extra := c.Options, c.Options.Extra.OrZero()
	add(o.TTL.Set, "ttl", o.TTL.Value)
	add(o.Proxied.Set, "proxied", o.Proxied.Value)
	add(o.Comment.Set, "comment", o.Comment.Value)
	add(o.Tags != nil, "tags", o.Tags)
	add(c.Providers != nil, "providers", c.Providers)
	add(c.Suffix.IsValid(), "suffix", c.Suffix)
	add(c.Shared, "shared", true)
	if f := c.Failover; f != nil {
		add(f.Check != claim.Check{}, "check", f.Check)
		if f.Fallback != nil {
			add(true, "fallback", describeTarget(*f.Fallback))
		}
	}
	add(c.ID != "", "id", c.ID)
	add(extra.Routing.Policy != "", string(extra.Routing.Policy), extra.Routing.Weight)
	add(extra.Alias.On.Set, "alias", extra.Alias.On.Value)
	add(extra.Properties != nil, "properties", extra.Properties)
	return strings.Join(parts, " ")
}

type list = []string

// examples maps a behaviour to its example.
type examples map[string]struct {
	options Options
	objects list
	want    list
}

// run applies the objects in both orders, which must not matter.
func (cases examples) run(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			newWorld(t, c.options).apply(c.objects...).expect(c.want...)
			reversed := slices.Clone(c.objects)
			slices.Reverse(reversed)
			newWorld(t, c.options).apply(reversed...).expect(c.want...)
		})
	}
}

var (
	native = Options{}
	every  = Options{PublishAll: true}
	edns   = likeExternalDNS(Options{})
)

// likeExternalDNS turns on every rule that differs from signpost's own behaviour.
func likeExternalDNS(o Options) Options {
	for _, rules := range []any{&o.AnnotationRules, &o.NameRules, &o.AddressRules} {
		for _, field := range reflect.ValueOf(rules).Elem().Fields() {
			if field.Kind() == reflect.Bool {
				field.SetBool(true)
			}
		}
	}
	o.PublishAll, o.IgnoreOwnPrefix, o.HeadlessIgnoresNodes = true, o.AnnotationPrefix != "", false
	o.KeepAnnotation = func(kind claim.Kind, setting string, inherited bool) bool {
		if inherited {
			return setting == "target"
		}
		return kind != claim.DNSEndpoint && (kind != claim.HTTPRoute || setting != "target")
	}
	return o
}

func mustTemplate(text string) *Template {
	t, err := ParseTemplate(text)
	if err != nil {
		panic(err)
	}
	return t
}
