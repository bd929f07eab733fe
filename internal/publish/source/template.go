package source

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/dns/claim"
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
			return nil, fmt.Errorf("the name template does not parse: %w", err)
		}
		t.byKind[kind] = compiled
	}
	return t, nil
}

func (t *Template) run(kind claim.Kind, object any) ([]string, error) {
	// The items of a list of a built-in kind come without these, and templates use them.
	if o, ok := object.(runtime.Object); ok && o.GetObjectKind().GroupVersionKind().Empty() {
		api := APIOf(kind)
		o.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Group: api.Groups[0], Version: "v1", Kind: api.Name})
	}
	var out templateOutput
	if err := t.byKind[kind].Execute(&out, object); err != nil {
		return nil, err
	}
	return splitList(string(out.text)), nil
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

// externalDNSSources has external-dns's word for a kind, where it differs from ours.
var externalDNSSources = map[claim.Kind]string{
	claim.DNSEndpoint:     "crd",
	claim.HTTPRoute:       "gateway-httproute",
	claim.GRPCRoute:       "gateway-grpcroute",
	claim.TLSRoute:        "gateway-tlsroute",
	claim.TCPRoute:        "gateway-tcproute",
	claim.UDPRoute:        "gateway-udproute",
	claim.IngressRoute:    "traefik-proxy",
	claim.IngressRouteTCP: "traefik-proxy",
	claim.IngressRouteUDP: "traefik-proxy",
	claim.IstioGateway:    "istio-gateway",
	claim.VirtualService:  "istio-virtualservice",
}
