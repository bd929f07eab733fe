// Package internal_test holds the direction of imports that docs/architecture.md describes.
package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const prefix = "github.com/signpost-dev/signpost/internal/"

// layers go from the top down. A subject may import itself and the layers below it.
var layers = [][]string{{"app"}, {"status"}, {"publish", "cert", "workload", "hook"}, {"dns", "kube", "api"}, {"base"}}

// sideways are the imports allowed within a layer. None is from dns, since kube and api import Kubernetes.
var sideways = [][2]string{{"api", "dns"}, {"kube", "api"}, {"kube", "dns"}}

var (
	kubernetesAndACME = []string{"k8s.io", "sigs.k8s.io", "github.com/mholt/acmez", "golang.org/x/crypto/acme"}
	withoutIO         = []string{"dns/record", "dns/claim", "dns/mark", "dns/plan", "dns/guard"}
)

func under(name string, parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return name == parent || strings.HasPrefix(name, parent+"/") })
}

func layerOf(subject string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, subject) })
}

// violation says why the package in dir, which is relative to internal, may not import a path. It is "" if it may.
func violation(dir, imported string) string {
	from, _, _ := strings.Cut(dir, "/")
	target, ours := strings.CutPrefix(imported, prefix)
	to, _, _ := strings.Cut(target, "/")
	switch {
	case layerOf(from) < 0:
		return "internal/" + from + " is in no layer"
	case under(dir, "dns", "base") && under(imported, kubernetesAndACME...):
		return "dns, and base below it, know nothing of Kubernetes or ACME"
	case under(dir, withoutIO...) && under(imported, "os", "net/http"):
		return "this package does no I/O"
	case !ours || from == to || slices.Contains(sideways, [2]string{from, to}):
		return ""
	case layerOf(to) <= layerOf(from):
		return from + " may import only the layers below it"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(file string, _ fs.DirEntry, err error) error {
		file = filepath.ToSlash(file)
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") || strings.Contains(file, "/testdata/") {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if why := violation(path.Dir(file), imported); why != "" {
				t.Errorf("internal/%s imports %s, but %s", file, imported, why)
			}
			checked++
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestEachRuleRefusesSomething(t *testing.T) {
	for _, c := range [][2]string{
		{"cert/shim", prefix + "publish/source"}, {"publish/watch", prefix + "status/view"}, {"status", prefix + "app/cli"},
		{"kube", prefix + "hook"}, {"dns/engine", prefix + "api/dnsprovider"}, {"dns/zone", prefix + "kube"}, {"base/wait", prefix + "dns/record"},
		{"dns/provider/route53", "k8s.io/utils/ptr"}, {"dns/challenge", "github.com/mholt/acmez/v3/acme"},
		{"dns/guard", "os"}, {"dns/plan", "net/http"}, {"stray", "fmt"},
	} {
		if violation(c[0], c[1]) == "" {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
}
