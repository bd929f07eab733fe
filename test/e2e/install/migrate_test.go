package install

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// oldTools is a cluster with two external-dns and cert-manager. With no kubelet, none of them runs:
// `signpost external-dns` writes their records, and signpost issues the certificates and takes its stamp off.
type oldTools struct {
	*release
	sh      *shell
	outside *cloudflare.Server
	inside  *lab.NameServer
	ca      *lab.CA
}

func pairsOf(env []string) (pairs []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		pairs = append(pairs, name, value)
	}
	return pairs
}

func installOldTools(t *testing.T) *oldTools {
	o := &oldTools{release: newRelease(t), outside: cloudflare.Start(t, "example.com"), inside: lab.BIND(t, "example.com")}
	o.ca = lab.Pebble(t, o.outside.DNS)
	base := pairsOf(o.outside.Env())
	baseURL := base[slices.Index(base, "CLOUDFLARE_BASE_URL")+1]
	o.sh = o.shell(t, fmt.Sprintf("env: [{name: CLOUDFLARE_BASE_URL, value: %q}, {name: SIGNPOST_DNS01_PROPAGATION_PAUSE, value: 0s}]", baseURL))

	chart := filepath.Join(t.TempDir(), "cert-manager")
	lab.Must(t, os.CopyFS(chart, os.DirFS("testdata/migrate/cert-manager")))
	o.sh.run(t, "cp deploy/chart/files/crds/cert-manager.io_* "+chart+"/templates")
	helm := []string{"upgrade", "--install", "cert-manager", chart, "-n", "cert-manager", "--create-namespace", "--set=resolver=" + o.outside.DNS}
	lab.Output(t, o.Command("helm", helm...))
	crds, _ := filepath.Glob(lab.Path(t, "deploy", "crds", "[ce]*.yaml"))
	o.InstallCRDs(t, crds...)
	_, port, _ := net.SplitHostPort(o.inside.Addr)
	o.Apply(t, load(t, "migrate/before.yaml", append(base, "TSIG", o.inside.Key.Secret, "KEY", o.inside.Key.Name, "ALGORITHM", o.inside.Key.Algorithm, "PORT", port)...))
	o.Apply(t, o.ca.ClusterIssuer("acme")+"    solvers: [{dns01: {cloudflare: {apiTokenSecretRef: {name: cloudflare, key: token}}}}]")
	o.syncExternalDNS(t)

	issuer := lab.SignpostEnv(t, []string{"KUBECONFIG=" + o.AdminKubeconfig, "CLOUDFLARE_BASE_URL=" + baseURL}, "run", "--dns=false", "--enable=certificates", "--http01-address=",
		"--ca-injection=false", "--dns01-recursive-nameservers="+o.outside.DNS, "--dns01-recursive-nameservers-only", "--dns01-propagation-pause=0s")
	o.await(t, "default", "create", "certificate/shop-tls")
	o.await(t, "default", "condition=Ready", "certificate/shop-tls", "certificate/wildcard")
	o.awaitCount(t, 0, "secrets", "signpost.dev/order")
	issuer.Stop(t)
	for _, name := range []string{"shop-tls", "wildcard"} {
		secrets := o.Clientset.CoreV1().Secrets("default")
		secret, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		lab.Must(t, err)
		maps.DeleteFunc(secret.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, "signpost.dev/") })
		_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
		lab.Must(t, err)
	}
	lab.Output(t, o.Command("helm", append(helm, "--set=webhook=true")...))
	return o
}

// syncExternalDNS runs each external-dns Deployment once, as it is in the cluster now.
func (o *oldTools) syncExternalDNS(t *testing.T) {
	for _, name := range []string{"outside", "inside"} {
		d, err := o.Clientset.AppsV1().Deployments("network").Get(t.Context(), name, metav1.GetOptions{})
		lab.Must(t, err)
		c := d.Spec.Template.Spec.Containers[0]
		args, env := []string{"external-dns", "--once", "--metrics-address=" + lab.FreeAddr(t)}, append(o.outside.Env(), "KUBECONFIG="+o.AdminKubeconfig)
		for _, arg := range c.Args {
			args = append(args, strings.ReplaceAll(arg, "$(TSIG)", o.inside.Key.Secret))
		}
		for _, v := range c.Env {
			if v.ValueFrom == nil {
				env = append(env, v.Name+"="+v.Value)
			}
		}
		lab.Output(t, lab.SignpostCommand(t, env, args...))
	}
}

func (o *oldTools) zones(t *testing.T) string {
	return fmt.Sprintf("%+v\n%s", o.outside.Records("example.com"), strings.Join(o.inside.Records(t, "example.com"), "\n"))
}

func (o *oldTools) awaitMarks(t *testing.T, externalDNS bool) {
	t.Helper()
	lab.Eventually(t, func() error {
		zones := o.zones(t)
		if strings.Contains(zones, "heritage=external-dns") != externalDNS || externalDNS && strings.Contains(zones, "signpost=1") {
			return fmt.Errorf("the marks have not turned:\n%s", zones)
		}
		return nil
	})
}

func (o *oldTools) checkAnswers() error {
	for name, want := range map[string][2][]string{
		"shop": {{"203.0.113.10"}, {"10.0.0.10"}}, "mail": {{"203.0.113.25"}, nil}, "admin": {nil, {"10.0.0.10"}}, "db": {nil, {"10.0.0.11"}},
	} {
		for i, server := range []string{o.outside.DNS, o.inside.Addr} {
			if err := lab.Resolves(server, name+".example.com", dns.TypeA, want[i]...); err != nil {
				return fmt.Errorf("%s: %w", []string{"outside", "inside"}[i], err)
			}
		}
	}
	return nil
}

// watchAnswers fails the test if any answer is ever another than before the move.
func (o *oldTools) watchAnswers(t *testing.T) {
	lab.Eventually(t, o.checkAnswers)
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if err := o.checkAnswers(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	t.Cleanup(func() {
		stop()
		wg.Wait()
	})
}

var numberedStep = regexp.MustCompile(`(?m)^  \d+\. .*\n((?:       .*\n)*)`)

// stepsUnder gives the commands of each step under a heading of migrate's findings.
func stepsUnder(t *testing.T, findings, heading string) (scripts []string) {
	_, section, _ := strings.Cut(findings, "\n"+heading+"\n")
	section, _, _ = strings.Cut(section, "\n\n")
	for _, step := range numberedStep.FindAllStringSubmatch(section+"\n", -1) {
		scripts = append(scripts, step[1])
	}
	if len(scripts) == 0 {
		t.Fatalf("no steps under %q:\n%s", heading, findings)
	}
	return scripts
}

func TestMigrateTwoExternalDNSAndCertManagerAndBack(t *testing.T) {
	t.Parallel()
	o := installOldTools(t)
	o.watchAnswers(t)
	certificates := func() string {
		return o.Kubectl(t, "get", "certificate/shop-tls", "certificate/wildcard", "secret/shop-tls", "secret/wildcard", "-o", `jsonpath={range .items[*]}{.metadata.uid} {.data.tls\.crt}{end}`)
	}
	orders := func() int { return strings.Count(o.ca.Logs(), "Added order") }
	zonesBefore, certificatesBefore, ordersBefore := o.zones(t), certificates(), orders()

	// The command is the one in the manual.
	reader := o.NewUser(t)
	result := lab.Exec(t, o.sh.command("export KUBECONFIG="+reader.Kubeconfig+"\n"+onlyScriptUnder(t, "docs/migration.md", "Move everything at once")))
	findings, values := result.Stderr, lab.ReadFile(t, filepath.Join(o.sh.dir, "values.yaml"))
	t.Logf("%s\n%s", values, findings)
	for _, want := range []string{"No name appears, changes or goes.", "default/shop-tls: kept", "default/wildcard: kept", "Do not uninstall the release cert-manager/cert-manager"} {
		if result.Code != 0 || !strings.Contains(findings, want) {
			t.Fatalf("exit code %d, and the findings should say %q", result.Code, want)
		}
	}
	token := pairsOf(o.outside.Env())
	for _, credential := range []string{o.inside.Key.Secret, token[slices.Index(token, "CF_API_TOKEN")+1]} {
		if strings.Contains(values+findings, credential) {
			t.Error("a credential was printed")
		}
	}
	if writes := o.Writes(t, reader.Name); len(writes) > 0 || o.zones(t) != zonesBefore {
		t.Fatalf("migrate wrote to a zone, or did %v", writes)
	}

	move := func() part {
		steps := stepsUnder(t, findings, "The move")
		o.sh.run(t, strings.Join(steps[:len(steps)-1], ""))
		operator := o.start(t, "signpost")
		o.awaitMarks(t, false)
		o.await(t, "default", "condition=Ready", "dnsprovider/inside", "dnsprovider/outside")
		o.sh.run(t, "export SIGNPOST_SERVER="+operator.URL+"\n"+steps[len(steps)-1])
		return operator
	}
	move().Stop(t)
	for _, script := range stepsUnder(t, findings, "The way back") {
		if o.sh.run(t, script); strings.Contains(script, "MIGRATE_FROM_TXT_OWNER=") {
			o.syncExternalDNS(t)
		}
	}
	o.awaitMarks(t, true)
	o.Kubectl(t, "get", "validatingwebhookconfiguration/cert-manager-webhook")

	operator := move()
	o.sh.run(t, strings.Join(stepsUnder(t, findings, "Once you are sure, remove the old tools"), ""))
	if left := o.Kubectl(t, "get", "deployments", "-A", "-o", "name"); strings.TrimSpace(left) != "deployment.apps/signpost" {
		t.Errorf("these Deployments are left: %s", left)
	}
	if !strings.Contains(o.helm(t, "get", "manifest", "signpost"), "name: certificates.cert-manager.io") {
		t.Error("the chart has not taken over the CRDs")
	}
	if certificates() != certificatesBefore || orders() != ordersBefore {
		t.Errorf("a Certificate or its Secret was replaced; there were %d orders, and are %d", ordersBefore, orders())
	}

	// It can renew with cert-manager's account and solver, which also shows that orders are counted.
	o.sh.run(t, "signpost renew -n default wildcard")
	operator.Await(t, func() error {
		if certificates() == certificatesBefore || orders() != ordersBefore+1 {
			return fmt.Errorf("no renewal yet, after %d new orders", orders()-ordersBefore)
		}
		return nil
	})
	o.checkNothingForbidden(t)
}

func TestMigrateNamesWhatBlocksTheMoveAndTurnsOnWhatIsNeeded(t *testing.T) {
	t.Parallel()
	c, api := cluster.New(t), cloudflare.Start(t, "example.com")
	migrate := func(args ...string) lab.Result {
		return lab.Exec(t, lab.SignpostCommand(t, []string{"KUBECONFIG=" + c.AdminKubeconfig}, append([]string{"migrate", "--image=registry.example.com/signpost:1"}, args...)...))
	}
	if r := migrate(); r.Code != 1 || !strings.Contains(r.Stderr, "found no running Deployment") {
		t.Errorf("in an empty cluster, exit code %d: %s", r.Code, r.Stderr)
	}
	c.InstallCRDs(t)
	env := pairsOf(api.Env())
	c.Apply(t, load(t, "migrate/others.yaml", append(env, "FILE", lab.WriteFile(t, t.TempDir(), "token", "a-local-file"))...))
	c.Kubectl(t, "wait", "--for=condition=Established", "crd/authorities.example.com")

	r := migrate()
	t.Logf("%s\n%s", r.Stdout, r.Stderr)
	if r.Code != 3 {
		t.Fatalf("exit code %d", r.Code)
	}
	for _, want := range []string{
		"--target-net-filter", "differ in --fqdn-template", "has its api-token in no Secret", "which comes from no Secret or ConfigMap", "sets UNIFI_PASSWORD",
		"unifi cannot be checked", "azure cannot be checked", "private.example.com would appear at flux-dns", "home.example.com would appear at flux-dns",
		"default/bought: blocked, because", "default/external: issued, because",
		"flux suspend helmrelease dns -n flux-system", "flux resume kustomization apps -n flux-system", "argocd app delete edge --cascade=false",
	} {
		if !strings.Contains(r.Stderr, want) {
			t.Errorf("the findings lack %q", want)
		}
	}
	for _, unwanted := range []string{env[slices.Index(env, "CF_API_TOKEN")+1], "written-out-password", "global-key-0123", "a-local-file", "scale deployment/local-file"} {
		if strings.Contains(r.Stdout+r.Stderr, unwanted) {
			t.Errorf("it printed %q", unwanted)
		}
	}
	render := lab.SignpostCommand(t, nil, "manifests", "--values=-", "--set=crds.install=false")
	render.Stdin = r.Stdout
	manifests := lab.Output(t, render)
	applyStrictly(t, manifests)
	for _, want := range []string{
		"--ca-injection=true", "apiGroups: [acme.example.com]", "authorities.example.com/*", "--default-issuer-name=hosted", "--cluster-resource-namespace=old",
		"--dnsendpoint=traefik", "signpost-follow-traefik", "registry.example.com/signpost-hooks:1", "start.sh", "signpost:signpost-hooks:cluster", "unifi-webhook:1",
		"cloudflare-dynamic-dns.alpha.kubernetes.io/hostname", "resourceGroup: from-azure-json", "client-id: the-client", "azure.workload.identity/use",
	} {
		if !strings.Contains(manifests, want) {
			t.Errorf("the objects that the values give lack %q", want)
		}
	}
	if r := migrate("--only=old/traefik-dns"); r.Code != 0 || strings.Contains(r.Stdout, "definitions") {
		t.Errorf("with --only, exit code %d:\n%s%s", r.Code, r.Stdout, r.Stderr)
	}
}
