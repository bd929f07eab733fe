package source

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// balanced is a LoadBalancer Service at 192.0.2.1.
func balanced(annotations string) list {
	return list{"Service web {" + annotations + "} spec: {type: LoadBalancer, clusterIP: 10.96.0.1}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}"}
}

func TestAnnotationsAsPeopleWriteThem(t *testing.T) {
	both := list{"a.x ~192.0.2.1", "b.x ~192.0.2.1"}
	examples{
		"commas and spaces":        {native, balanced(`s/hostname: "a.x, b.x"`), both},
		"a newline after a comma":  {native, balanced(`a/hostname: "a.x,\nb.x,\n"`), both},
		"one name a line":          {native, balanced(`e/hostname: "a.x\r\nb.x\n"`), both},
		"case, dots and repeats":   {native, balanced(`s/hostname: "A.X. b.x a.x"`), both},
		"quotes and brackets":      {native, balanced(`s/hostname: "[\"a.x\", 'b.x']"`), both},
		"Unicode":                  {native, balanced(`s/hostname: Bücher.x`), list{"xn--bcher-kva.x ~192.0.2.1"}},
		"a bad name skips itself":  {native, balanced(`s/hostname: "a.x,.bad.x,b.x"`), append(list{"!InvalidAnnotation+"}, both...)},
		"an empty hostname":        {native, balanced(`e/hostname: "", s/hostname: " "`), nil},
		"a TTL in seconds":         {native, balanced(`s/hostname: a.x, s/ttl: "1"`), list{"a.x ~192.0.2.1 ttl=1"}},
		"a TTL as a duration":      {native, balanced(`s/hostname: a.x, a/ttl: 1m30s`), list{"a.x ~192.0.2.1 ttl=90"}},
		"a TTL in days":            {native, balanced(`s/hostname: a.x, s/ttl: 30d`), list{"a.x ~192.0.2.1 ttl=2592000"}},
		"a bad TTL":                {native, balanced(`s/hostname: a.x, s/ttl: soon`), list{"a.x ~192.0.2.1", "!InvalidAnnotation"}},
		"booleans in any case":     {native, balanced(`s/hostname: a.x, e/cloudflare-proxied: tRuE, s/shared: "TRUE"`), list{"a.x ~192.0.2.1 proxied=true shared=true"}},
		"a bad proxy state":        {native, balanced(`s/hostname: a.x, s/proxied: ture`), list{"a.x ?", "!InvalidAnnotation+"}},
		"controller none":          {native, balanced(`s/hostname: .bad, a/controller: none`), nil},
		"controller dns":           {native, balanced(`e/hostname: a.x, e/controller: dns-controller`), both[:1]},
		"publish false":            {every, balanced(`s/hostname: a.x, s/publish: "False"`), nil},
		"publish that is no word":  {native, balanced(`s/hostname: a.x, s/publish: flase`), list{"a.x ?", "!InvalidAnnotation+"}},
		"a misspelt key":           {native, balanced(`s/hostnme: a.x`), list{"!UnknownAnnotation+"}},
		"a target with no name":    {native, balanced(`s/target: public-ip`), list{"!NoNames"}},
		"addresses":                {native, balanced(`s/hostname: a.x, s/target: "2001:DB8::0:1, 192.0.2.9"`), list{"a.x 192.0.2.9,2001:db8::1"}},
		"a host as target":         {native, balanced(`s/hostname: a.x, s/target: Edge.Y.`), list{"a.x edge.y"}},
		"a bad address in a list":  {native, balanced(`s/hostname: a.x, s/target: "192.0.2.300,192.0.2.9"`), list{"a.x 192.0.2.9,…", "!InvalidAnnotation+"}},
		"a misspelt target word":   {native, balanced(`s/hostname: a.x, s/target: publicip`), list{"a.x ?", "!InvalidAnnotation+"}},
		"a host beside an address": {native, balanced(`s/hostname: a.x, s/target: "edge.y,192.0.2.9"`), list{"a.x 192.0.2.9,…", "!InvalidAnnotation+"}},
		"split horizon": {native, balanced(`s/hostname: a.x, s/target: Public-IP, s/target.lan: object, s/provider: "lan, default", s/ipv6-suffix: "::80"`),
			list{"a.x public-ip @lan=192.0.2.1 providers=[default lan] suffix=::80/64"}},
		"a check and a fallback": {native, balanced(`s/hostname: a.x, s/check: " HTTPS: 443/Ready?a=b ", s/fallback-target: Tunnel.Y.`), list{"a.x ~192.0.2.1 check=https:443/Ready?a=b fallback=tunnel.y"}},
		"a check without a path": {native, balanced(`s/hostname: a.x, s/check: "http:80"`), list{"a.x ~192.0.2.1 check=http:80/"}},
		"a check that is a URL":  {native, balanced(`s/hostname: a.x, s/check: "http://other.y/"`), list{"a.x ?", "!InvalidAnnotation+"}},
		"a check with a header":  {native, balanced(`s/hostname: a.x, s/check: "http:80/\r\nX: y"`), list{"a.x ?", "!InvalidAnnotation+"}},
		"a misspelt fallback":    {native, balanced(`s/hostname: a.x, s/fallback-target: tunnel`), list{"a.x ?", "!InvalidAnnotation+"}},
		"comment and tags":       {native, balanced(`s/hostname: a.x, s/comment: "", e/cloudflare-tags: "b:2, a:1"`), list{"a.x ~192.0.2.1 comment= tags=[a:1 b:2]"}},
		"routing and properties": {native, balanced(`e/hostname: a.x, e/set-identifier: blue, e/aws-weight: "10", e/alias: "true", e/webhook-Zone: z`),
			list{"a.x ~192.0.2.1 id=blue weighted=10 alias=true properties=map[webhook/Zone:z]"}},
		"routing that we lack": {native, balanced(`e/hostname: a.x, e/set-identifier: b, e/aws-geoproximity-region: r`), list{"a.x ? id=b", "!Unsupported+"}},
	}.run(t)
}

func TestAnnotationFamiliesWorkTogether(t *testing.T) {
	examples{
		"both prefixes agree":    {native, balanced(`a/hostname: "b.x,a.x.", e/hostname: "a.x b.x", a/ttl: "60", e/ttl: 1m`), list{"a.x ~192.0.2.1 ttl=60", "b.x ~192.0.2.1 ttl=60"}},
		"both prefixes disagree": {native, balanced(`a/hostname: old.x, e/hostname: new.x`), list{"new.x ~192.0.2.1", "!AnnotationConflict+"}},
		"ours wins":              {native, balanced(`s/hostname: a.x, e/hostname: b.x`), list{"a.x ~192.0.2.1", "!AnnotationConflict"}},
		"dynamic DNS":            {native, balanced(`d/hostname: a.x`), list{"a.x public-ipv4 proxied=false"}},
		"dynamic DNS, proxied":   {native, balanced(`d/hostname: a.x, d/proxied: "T"`), list{"a.x public-ipv4 proxied=true"}},
		"dynamic DNS, bad proxy": {native, balanced(`d/hostname: a.x, d/proxied: maybe`), list{"a.x ? proxied=false", "!InvalidAnnotation+"}},
		"dynamic DNS beside external-dns": {native, balanced(`d/hostname: a.x, e/hostname: b.x, e/target: edge.y`),
			list{"a.x public-ipv4 proxied=false", "b.x edge.y"}},
		"dynamic DNS under ours":            {native, balanced(`d/hostname: a.x, s/hostname: a.x, s/proxied: "true"`), list{"a.x public-ipv4 proxied=true"}},
		"dynamic DNS overruled":             {native, balanced(`d/hostname: a.x, s/target: 192.0.2.9`), list{"a.x 192.0.2.9 proxied=false", "!AnnotationConflict"}},
		"dynamic DNS is not external-dns's": {edns, balanced(`d/hostname: a.x`), nil},
		"a prefix of one's own": {likeExternalDNS(Options{AnnotationRules: AnnotationRules{AnnotationPrefix: "lan.example/"}}),
			balanced(`lan.example/hostname: a.x, e/hostname: b.x, s/hostname: c.x`), list{"a.x ~192.0.2.1"}},
	}.run(t)
}

func TestMisspeltKeyNamesTheNearest(t *testing.T) {
	for key, want := range map[string]string{"hostnames": "hostname", "host": "hostname", "taget": "target", "tll": "ttl", "cloudflare-proxied": "proxied", "providers": "provider"} {
		if got := newWorld(t, native).apply(balanced("s/" + key + ": v")...).messages(); !strings.HasSuffix(got, "the nearest is "+Prefix+want+"\n") {
			t.Errorf("%s: %q, want %s", key, got, want)
		}
	}
}

func TestMisspeltKeyPublishesNoGuess(t *testing.T) {
	with := func(annotation string) list { return balanced("s/hostname: a.x, " + annotation) }
	kept := list{"a.x ?", "!UnknownAnnotation+"}
	examples{
		"target":              {native, with("s/taget: public-ip"), kept},
		"a provider's target": {native, with("s/target: object, s/targets.wan: public-ip"), kept},
		"provider":            {native, with("s/providers: lan"), kept},
		"proxied":             {native, with(`s/proxy: "true"`), kept},
		"publish":             {native, with(`s/publsh: "false"`), kept},
		"hostname":            {native, list{"Ingress in {s/hostnme: b.x, s/target: public-ip} spec: {rules: [{host: a.x}]}"}, kept},
		"beside the real key": {native, with("s/taget: edge.y, s/target: public-ip"), list{"a.x public-ip", "!UnknownAnnotation+"}},
		"ttl":                 {native, with("s/tll: 1m"), list{"a.x ~192.0.2.1", "!UnknownAnnotation"}},
	}.run(t)
}

func TestOptionsForAllKinds(t *testing.T) {
	nets := func(s string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(s)} }
	template := mustTemplate("{{.Name}}.{{.Namespace}}.x")
	team := labels.SelectorFromSet(labels.Set{"team": "a"})
	examples{
		"a template needs a wish":  {Options{NameTemplate: template}, balanced(``), nil},
		"a template on a wish":     {Options{NameTemplate: template}, balanced(`s/publish: "true"`), list{"web.ns.x ~192.0.2.1"}},
		"a template for all":       {Options{NameTemplate: template, PublishAll: true}, balanced(``), list{"web.ns.x ~192.0.2.1"}},
		"a name beats a template":  {Options{NameTemplate: template, PublishAll: true}, balanced(`s/hostname: a.x`), list{"a.x ~192.0.2.1"}},
		"a template beside a name": {Options{NameTemplate: template, CombineTemplate: true}, balanced(`s/hostname: a.x`), list{"a.x ~192.0.2.1", "web.ns.x ~192.0.2.1"}},
		"a template that fails":    {Options{NameTemplate: mustTemplate("{{.Nome}}.x"), PublishAll: true}, balanced(``), list{"!TemplateFailed+"}},
		"the label filter":         {Options{LabelFilter: team}, balanced(`s/hostname: a.x, team: a`), nil},
		"the annotation filter":    {Options{AnnotationFilter: team}, balanced(`s/hostname: a.x, team: a`), list{"a.x ~192.0.2.1"}},
		"the type filter":          {Options{ServiceTypes: list{"NodePort"}}, balanced(`s/hostname: a.x`), nil},
		"target networks":          {Options{TargetNets: nets("10.0.0.0/8")}, balanced(`s/hostname: a.x, s/internal-hostname: b.x`), list{"b.x 10.96.0.1"}},
		"excluded networks":        {Options{ExcludeTargetNets: nets("10.0.0.0/8")}, balanced(`s/hostname: a.x, s/internal-hostname: b.x`), list{"a.x ~192.0.2.1"}},
		"NAT64":                    {Options{NAT64Networks: nets("64:ff9b::/96")}, balanced(`s/hostname: a.x, s/target: "64:ff9b::c000:209"`), list{"a.x 192.0.2.9,64:ff9b::c000:209"}},
		"pointers":                 {native, balanced(`s/hostname: a.x, e/record-type: ptr`), list{"a.x ~192.0.2.1", "1.2.0.192.in-addr.arpa PTR a.x"}},
		"forced targets":           {Options{ForceDefaultTargets: true, DefaultTargets: parseData("edge.y"), PreferAlias: true}, balanced(`s/hostname: a.x`), list{"a.x edge.y alias=true"}},
		"defaults": {Options{Defaults: record.Options{TTL: record.Some[uint32](5), Proxied: record.Some(true)}}, balanced(`s/hostname: a.x, s/ttl: "7"`),
			list{"a.x ~192.0.2.1 ttl=7 proxied=true"}},
	}.run(t)
}

func TestTooManyNamesAreRefusedWhole(t *testing.T) {
	var names strings.Builder
	for i := range MaxNames {
		fmt.Fprintf(&names, "h%d.x,", i)
	}
	w := newWorld(t, native).apply(balanced(`s/hostname: "` + names.String() + `"`)...)
	if got := len(w.lines()); got != MaxNames {
		t.Errorf("%d claims at the limit", got)
	}
	w.apply(balanced(`s/hostname: "` + names.String() + `more.x"`)...).expect("!LimitExceeded+")
	w.apply(balanced(`s/hostname: "` + names.String() + `", s/internal-hostname: more.x`)...).expect("!LimitExceeded+")

	var keys strings.Builder
	for i := range MaxAnnotations {
		fmt.Fprintf(&keys, ", s/target.p%d: pods", i)
	}
	w.apply(balanced("s/hostname: a.x" + keys.String())...).expect("!LimitExceeded+")
}

func FuzzAnnotations(f *testing.F) {
	for i, a := range catalogue {
		f.Add(Prefix+a.Key, "a.x, 192.0.2.1\n::80/56", ExternalDNSPrefix+a.ExternalDNS, list{"1d2h", "true", "pods", "*.bücher.x."}[i%4])
	}
	f.Fuzz(func(t *testing.T, key1, value1, key2, value2 string) {
		w := newWorld(t, native)
		s := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.1"}}
		s.Annotations = map[string]string{ExternalDNSAlphaPrefix + "hostname": "a.x"}
		s.Annotations[key1], s.Annotations[key2] = value1, value2
		ref := RefTo(claim.Service, s)
		w.index.Set(ref, w.reader.Read(claim.Service, s, nil))
		first := len(w.calls)
		if w.index.Set(ref, w.reader.Read(claim.Service, s, nil)); len(w.calls) != first {
			t.Error("the same annotations gave other claims")
		}
		for _, o := range w.objects {
			for _, c := range o.Claims {
				if name, err := record.ParseName(string(c.Name)); err != nil || name != c.Name {
					t.Errorf("the name %q is not canonical: %v", c.Name, err)
				}
				for _, d := range c.Target.Data {
					if value, err := record.ParseValue(d.Type, string(d.Value)); err != nil || value != d.Value || d.Type == record.CNAME && len(c.Target.Data) > 1 {
						t.Errorf("the target %v is not valid: %v", c.Target.Data, err)
					}
				}
			}
		}
	})
}

func TestEveryAnnotationIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/sources.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range Annotations() {
		for _, key := range (list{a.Key, a.ExternalDNS, a.DynamicDNS}) {
			if key != "" && !strings.Contains(string(page), "`"+key+"`") {
				t.Errorf("the manual lacks %s", key)
			}
		}
	}
}
