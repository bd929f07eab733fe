package install

import (
	"encoding/base64"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// fence is a code block of a page. One with a title is a file that the reader saves.
type fence struct{ language, title, body string }

var anyFence = regexp.MustCompile("(?ms)^```(\\w+)(?: title=\"([^\"]+)\")?\n(.*?)^```")

func fencesOf(text string) (fences []fence) {
	for _, match := range anyFence.FindAllStringSubmatch(text, -1) {
		fences = append(fences, fence{match[1], match[2], match[3]})
	}
	return fences
}

func onlyScriptUnder(t *testing.T, page, heading string) string {
	_, section, _ := strings.Cut(lab.ReadFile(t, lab.Path(t, page)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var scripts []string
	for _, f := range fencesOf(section) {
		if f.language == "sh" {
			scripts = append(scripts, f.body)
		}
	}
	if len(scripts) != 1 {
		t.Fatalf("%s has %d scripts under %q", page, len(scripts), heading)
	}
	return scripts[0]
}

// reader follows pages of the manual on a cluster, with the lab's servers in the place of Cloudflare and Let's Encrypt.
type reader struct {
	*release
	sh       *shell
	operator part
	api      *cloudflare.Server
	ca       *lab.CA
	echo     *lab.EchoServer
}

func (r *reader) moveToNewCluster(t *testing.T) {
	r.release = &release{Cluster: cluster.New(t)}
	variables := append(r.api.Env(), "SIGNPOST_PUBLIC_IP_SOURCE="+r.echo.URL, "SIGNPOST_DNS01_RECURSIVE_NAMESERVERS="+r.api.DNS,
		"SIGNPOST_DNS01_RECURSIVE_NAMESERVERS_ONLY=true", "SIGNPOST_DNS01_PROPAGATION_PAUSE=0s")
	values := "env:\n"
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); name != "CF_API_TOKEN" { // The pod gets that from the reader's Secret.
			values += fmt.Sprintf("- {name: %s, value: %q}\n", name, value)
		}
	}
	before := r.sh
	if r.sh = r.shell(t, values, variables...); before != nil {
		r.sh.dir = before.dir
	}
	host, port, _ := net.SplitHostPort(r.api.DNS)
	r.sh.program(t, "dig", fmt.Sprintf(`exec %s @%s -p %s "$@"`, lab.Tool(t, "dig"), host, port))
}

// follow saves a page's files, runs its scripts, and returns what those printed.
func (r *reader) follow(t *testing.T, page string) (printed string) {
	t.Helper()
	labCA := r.ca.Directory + "\n    caBundle: " + base64.StdEncoding.EncodeToString([]byte(r.ca.Bundle))
	for _, f := range fencesOf(lab.ReadFile(t, lab.Path(t, "docs", page))) {
		switch {
		case f.title == "issuer.yaml":
			lab.WriteFile(t, r.sh.dir, f.title, strings.Replace(f.body, "https://acme-v02.api.letsencrypt.org/directory", labCA, 1))
		case f.title != "":
			lab.WriteFile(t, r.sh.dir, f.title, f.body)
		case f.language != "sh", strings.HasPrefix(f.body, "make image"): // The release command has tests of its own.
		default:
			if strings.HasPrefix(f.body, "dig") {
				lab.AwaitDNS(t, r.api.DNS, "hello.example.com", dns.TypeA, "203.0.113.7")
			}
			printed += r.sh.run(t, f.body)
			if strings.Contains(f.body, "helm upgrade --install") {
				r.startOperator(t)
			}
		}
	}
	return printed
}

// startOperator stands in for the kubelet, and for the port-forward to the pod.
func (r *reader) startOperator(t *testing.T) {
	r.operator = r.start(t, "signpost")
	r.sh.env = append(r.sh.env, "SIGNPOST_SERVER="+r.operator.URL)
}

func mustSay(t *testing.T, printed string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(printed, want) {
			t.Errorf("%q is not in:\n%s", want, printed)
		}
	}
}

func TestAReaderGetsStartedUpgradesRebuildsAndApproves(t *testing.T) {
	t.Parallel()
	r := &reader{api: cloudflare.Start(t, "example.com"), echo: lab.Echo(t, "203.0.113.7")}
	r.ca = lab.Pebble(t, r.api.DNS)
	r.moveToNewCluster(t)
	r.sh.run(t, "printenv CF_API_TOKEN > token")
	mustSay(t, r.follow(t, "getting-started.md"), "0 failures", "\n203.0.113.7\n", "certificate.cert-manager.io/hello-tls condition met")
	mustSay(t, r.follow(t, "concepts.md"), "wiki.example.com")
	lab.AwaitDNS(t, r.api.DNS, "wiki.example.com", dns.TypeA, "203.0.113.7")
	mustSay(t, r.follow(t, "upgrading.md"), "No changes to records; 0 certificates to issue, 1 to keep.")

	// The page's first script runs in the old cluster, and its second in the new one.
	certificate := func() string { return r.Kubectl(t, "get", "secret/hello-tls", "-o", "jsonpath={.data}") }
	before := certificate()
	r.sh.run(t, onlyScriptUnder(t, "docs/backup.md", "Back up"))
	r.operator.Stop(t)
	r.echo.Set("203.0.113.8")
	r.moveToNewCluster(t)
	r.sh.run(t, onlyScriptUnder(t, "docs/backup.md", "Rebuild"))
	r.startOperator(t)
	r.sh.run(t, "kubectl apply -f hello.yaml -f issuer.yaml; kubectl annotate ingress hello cert-manager.io/cluster-issuer=letsencrypt")
	r.await(t, "default", "create", "certificate/hello-tls")
	r.await(t, "default", "condition=Ready", "certificate/hello-tls")
	lab.AwaitDNS(t, r.api.DNS, "hello.example.com", dns.TypeA, "203.0.113.8")
	if certificate() != before {
		t.Error("the restored certificate was replaced")
	}

	// The Service wiki has not come back, so its name is held.
	lab.Eventually(t, func() error {
		if held := r.sh.run(t, "signpost approve --dry-run -n signpost"); !strings.Contains(held, "wiki.example.com") || strings.Contains(held, "hello.example.com") {
			return fmt.Errorf("it holds: %s", held)
		}
		return nil
	})
	lab.Must(t, lab.Resolves(r.api.DNS, "wiki.example.com", dns.TypeA, "203.0.113.7"))
	mustSay(t, r.follow(t, "held-deletions.md"), "Approved for owner")
	lab.AwaitDNS(t, r.api.DNS, "wiki.example.com", dns.TypeA)

	// A real repository has charts and kustomize's placeholders beside its manifests.
	const placeholder = "apiVersion: v1\nkind: Namespace\nmetadata: {name: _, labels: {app: %s}}\n"
	r.sh.run(t, "mkdir -p apps/a apps/b; cp wiki.yaml apps/; cp -r deploy/chart apps/chart")
	lab.WriteFile(t, r.sh.dir, "apps/a/namespace.yaml", fmt.Sprintf(placeholder, "a"))
	lab.WriteFile(t, r.sh.dir, "apps/b/namespace.yaml", fmt.Sprintf(placeholder, "b"))
	mustSay(t, r.follow(t, "gitops.md"), "+ wiki.example.com")
	for file, field := range map[string][]string{"helmrelease.yaml": {"spec", "values"}, "application.yaml": {"spec", "source", "helm", "valuesObject"}} {
		objects, err := cluster.Decode(lab.ReadFile(t, filepath.Join(r.sh.dir, file)))
		lab.Must(t, err)
		values, _, _ := unstructured.NestedMap(objects[0].Object, field...)
		text, err := yaml.Marshal(values)
		lab.Must(t, err)
		lab.WriteFile(t, r.sh.dir, "gitops-values.yaml", string(text))
		applyStrictly(t, r.sh.run(t, "helm template signpost deploy/chart -n signpost --values gitops-values.yaml --set crds.install=false"))
	}
}

func TestAReaderSetsUpDynamicDNS(t *testing.T) {
	t.Parallel()
	api, echo := cloudflare.Start(t, "example.com"), lab.Echo(t, "203.0.113.1")
	sh := newShell(t, append(api.Env(), "SIGNPOST_PUBLIC_IP_SOURCE="+echo.URL)...)
	var scripts []string
	for _, f := range fencesOf(lab.ReadFile(t, lab.Path(t, "docs", "dynamic-dns.md"))) {
		switch f.title {
		case "":
			scripts = append(scripts, f.body)
		case "signpost.service":
			unit := strings.ReplaceAll(f.body, "/usr/local/bin", sh.bin)
			if r := lab.Exec(t, lab.Command{Name: "systemd-analyze", Args: []string{"verify", lab.WriteFile(t, t.TempDir(), f.title, unit)}}); r.Code != 0 || strings.Contains(r.Stderr, f.title) {
				t.Errorf("systemd-analyze: %s", r.Stderr)
			}
			scripts = append(scripts, regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(unit)[1])
		default:
			var compose struct {
				Services map[string]struct{ Command []string }
			}
			lab.Must(t, yaml.Unmarshal([]byte(f.body), &compose))
			scripts = append(scripts, "signpost "+strings.Join(compose.Services["signpost"].Command, " "))
		}
	}
	for i, script := range scripts {
		address := fmt.Sprint("203.0.113.", 10+i)
		echo.Set(address)
		if strings.Contains(script, " plan ") {
			mustSay(t, sh.run(t, script), "~ home.example.com", address)
			continue
		}
		p := lab.Start(t, sh.command("exec "+script))
		lab.AwaitDNS(t, api.DNS, "home.example.com", dns.TypeA, address)
		stop := p.Stop
		if strings.Contains(script, "--once") {
			stop = p.Wait
		}
		if code := stop(t); code != 0 {
			t.Errorf("%s ended with code %d", script, code)
		}
	}
	if len(scripts) < 5 {
		t.Errorf("found only %d commands", len(scripts))
	}
}
