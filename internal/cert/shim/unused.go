package shim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

// readOn has the annotations that set no field of the spec, with the kinds that they are read on; none means all.
var readOn = map[string][]string{
	prefix + "issuer":                       nil,
	prefix + "cluster-issuer":               nil,
	prefix + "issuer-kind":                  nil,
	prefix + "issuer-group":                 nil,
	certmanager.AnnotationTemporary:         nil,
	tlsACME:                                 nil,
	editInPlace:                             {kindIngress},
	ingressClass:                            {kindIngress},
	ingressClassName:                        {kindIngress},
	ignoreListeners:                         {kindGateway, kindListenerSet},
	AnnotationCertificateNames:              {kindGateway, kindListenerSet},
	acmePrefix + "http01-parentreffallback": {kindListenerSet}, // A challenge's route always names the parent Gateway too.
}

var switches = []string{certmanager.AnnotationTemporary, tlsACME, editInPlace}

// unused says which annotations about certificates have no effect on a parent of that kind.
func (a annotations) unused(kind string) (problems []error) {
	note := func(key, format string, args ...any) {
		problems = append(problems, fmt.Errorf("the annotation %s has no effect: %s", key, fmt.Sprintf(format, args...)))
	}
	for _, key := range slices.Sorted(maps.Keys(a)) {
		name, isOurs := strings.CutPrefix(key, prefix)
		kinds, known := readOn[key]
		switch value := a[key]; {
		case isOurs && setters[name] != nil:
		case key == prefix+"uri-sans":
			note(key, "as with cert-manager, only a Certificate that you write can have uris")
		case !known && (isOurs || strings.HasPrefix(key, acmePrefix)):
			note(key, "signpost does not know it; check its spelling")
		case kinds != nil && !slices.Contains(kinds, kind):
			note(key, "it is read only on the kind %s", strings.Join(kinds, " or "))
		case slices.Contains(switches, key) && !a.is(key) && !strings.EqualFold(value, "false"):
			note(key, "it is %.40q, and must be true or false", value)
		case key == AnnotationCertificateNames && !a.wantsRouteNames():
			note(key, "it is %.40q, and can only be routes", value)
		case key == tlsACME && !a.is(key) && a.asks():
			note(key, "an issuer is named too; to use a certificate of your own, remove the issuer's annotation")
		case (name == "issuer-kind" || name == "issuer-group") && a.asks() && a[prefix+"issuer"] == "" && value != certmanager.KindClusterIssuer && value != certmanager.Group:
			note(key, "it goes with %sissuer, which is not set", prefix)
		}
	}
	return problems
}
