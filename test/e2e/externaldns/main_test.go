// Package externaldns tests signpost in external-dns's place. testdata has
// objects, and the zones that external-dns v0.22.0 wrote for them.
package externaldns

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const zone = "example.com"

func TestMain(m *testing.M) { lab.Main(m) }

// site is one test's namespace.
type site struct {
	*cluster.Cluster
	namespace string
}

func newSite(t *testing.T) site {
	t.Parallel()
	c := cluster.Shared(t)
	return site{c, c.Namespace(t)}
}

func ingress(name, host, target string) string {
	return fmt.Sprintf(`---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %s, annotations: {external-dns.alpha.kubernetes.io/target: %q}}
spec: {rules: [{host: %q}]}
`, name, target, host)
}

func (s site) apply(t *testing.T, manifests ...string) {
	t.Helper()
	s.ApplyIn(t, s.namespace, strings.Join(manifests, ""))
}

// mark is the quoted text by which external-dns owns a record for one of the site's Ingresses.
func (s site) mark(owner, name string) string {
	return fmt.Sprintf(`"heritage=external-dns,external-dns/owner=%s,external-dns/resource=ingress/%s/%s"`, owner, s.namespace, name)
}

// command is a Deployment's arguments, with no subcommand.
func (s site) command(t *testing.T, env []string, flags ...string) lab.Command {
	return lab.SignpostCommand(t, env, slices.Concat([]string{
		"--source=ingress", "--txt-owner-id=lab", "--kubeconfig=" + s.Kubeconfig, "--namespace=" + s.namespace, "--metrics-address=" + lab.FreeAddr(t),
	}, flags)...)
}

// once runs a pass that must succeed, and returns its log.
func (s site) once(t *testing.T, env []string, flags ...string) string {
	t.Helper()
	result := lab.Exec(t, s.command(t, env, append(slices.Clone(flags), "--once")...))
	if result.Code != 0 {
		t.Fatalf("exit code %d\n%s", result.Code, result.Stderr)
	}
	return result.Stderr
}

// loadExample puts the example objects in the site, and one of their zones on a new BIND.
func (s site) loadExample(t *testing.T, file string) *lab.NameServer {
	var list struct{ Items []json.RawMessage }
	lab.Must(t, json.Unmarshal([]byte(lab.ReadFile(t, "testdata/objects.json")), &list))
	for _, item := range list.Items {
		s.apply(t, strings.Replace(string(item), `"migrate"`, `"`+s.namespace+`"`, 1))
	}
	var records []string
	for line := range strings.Lines(lab.ReadFile(t, "testdata/"+file)) {
		if fields := strings.Fields(line); fields[3] != "SOA" && fields[3] != "NS" && fields[0] != "ns.example.com." {
			records = append(records, strings.Replace(line, "/migrate/", "/"+s.namespace+"/", 1))
		}
	}
	bind := lab.BIND(t, zone)
	bind.Add(t, records...)
	return bind
}

// differs describes the lines that only one of two listings has.
func differs(got, want []string) error {
	extra, missing := without(got, want...), without(want, got...)
	if len(extra)+len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the zone has too much:\n%s\nand lacks:\n%s", strings.Join(extra, "\n"), strings.Join(missing, "\n"))
}

// without drops the lines that start with one of the prefixes.
func without(lines []string, prefixes ...string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
	})
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if err := differs(got, want); err != nil {
		t.Error(err)
	}
}
