package providers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/adguard"
	"github.com/signpost-dev/signpost/test/standin/azure"
	"github.com/signpost-dev/signpost/test/standin/google"
	"github.com/signpost-dev/signpost/test/standin/hosts"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
	"github.com/signpost-dev/signpost/test/standin/pihole"
	"github.com/signpost-dev/signpost/test/standin/route53"
)

// service is a stand-in with each way to configure it.
type service struct {
	env []string
	// run and externalDNS are flags, and spec and solver the fields of a DNSProvider and of an issuer's dns01.
	run, externalDNS, spec, solver string
	// dns is its name server, and records lists its zone.
	dns     string
	records func() []string
}

var services = map[string]func(*scene) service{
	"google": func(s *scene) service {
		g := google.Start(s.t, s.zone)
		return service{
			env: []string{"SIGNPOST_GOOGLE_URL=" + g.URL, "GCE_METADATA_HOST=" + g.MetadataHost, "GOOGLE_APPLICATION_CREDENTIALS=" + lab.WriteFile(s.t, s.t.TempDir(), "key.json", g.Key)},
			run: "--provider=google", externalDNS: "--provider=google --google-project=" + google.Project + " --google-batch-change-size=10",
			spec:   fmt.Sprintf("google: {url: %q, serviceAccountSecretRef: %s}", g.URL, s.secret("credential", g.Key)),
			solver: fmt.Sprintf("cloudDNS: {project: %s, serviceAccountSecretRef: %s}", google.Project, solverSecret),
			dns:    g.DNS, records: g.Records,
		}
	},
	"azure": func(s *scene) service {
		a := azure.Start(s.t, s.zone)
		file := fmt.Sprintf(`{"tenantId": %q, "subscriptionId": %q, "resourceGroup": "other", "aadClientId": %q, "aadClientSecret": %q, "vmType": "vmss"}`,
			azure.Tenant, azure.Subscription, azure.Client, a.ClientSecret)
		account := fmt.Sprintf("subscriptionID: %s, tenantID: %s, clientID: %s", azure.Subscription, azure.Tenant, azure.Client)
		return service{
			env:         append(a.Env(s.t), "AZURE_TENANT_ID="+azure.Tenant, "AZURE_CLIENT_ID="+azure.Client, "AZURE_CLIENT_SECRET="+a.ClientSecret, "IDENTITY_ENDPOINT="+a.URL+"/identity", "IDENTITY_HEADER=none"),
			run:         "--provider=azure --azure-subscription-id=" + azure.Subscription + " --azure-resource-group=dns",
			externalDNS: "--provider=azure --azure-resource-group=dns --azure-config-file=" + lab.WriteFile(s.t, s.t.TempDir(), "azure.json", file),
			spec:        fmt.Sprintf("azure: {%s, resourceGroup: dns, url: %q, clientSecretSecretRef: %s}", account, a.URL, s.secret("credential", a.ClientSecret)),
			solver:      fmt.Sprintf("azureDNS: {%s, resourceGroupName: dns, hostedZoneName: ZONE, clientSecretSecretRef: %s}", account, solverSecret),
			dns:         a.DNS, records: a.Public.Records,
		}
	},
	"digitalocean": func(s *scene) service {
		d := hosts.DigitalOcean(s.t, s.zone)
		return service{
			env: []string{"SIGNPOST_LIBDNS_URL=" + d.URL, "DO_TOKEN=" + d.Token},
			run: "--provider=libdns --libdns-service=digitalocean", externalDNS: "--provider=digitalocean",
			spec:   fmt.Sprintf("libdns: {service: digitalocean, url: %q, secretRefs: {token: %s}}", d.URL, s.secret("credential", d.Token)),
			solver: "digitalocean: {tokenSecretRef: " + solverSecret + "}",
			dns:    d.DNS, records: d.Records,
		}
	},
	"pihole": func(s *scene) service {
		p := pihole.Start(s.t, "192.168.1.2 nas."+s.zone)
		return service{
			env: []string{"SIGNPOST_PIHOLE_PASSWORD=" + p.Password, "EXTERNAL_DNS_PIHOLE_PASSWORD=" + p.Password},
			run: "--provider=pihole --pihole-url=" + p.URL, externalDNS: "--provider=pihole --registry=noop --policy=upsert-only --pihole-api-version=6 --pihole-server=" + p.URL,
			spec: fmt.Sprintf("pihole: {url: %q, passwordSecretRef: %s}", p.URL, s.secret("credential", p.Password)), records: p.Served,
		}
	},
	"adguard": func(s *scene) service {
		a := adguard.Start(s.t, adguard.Rewrite{Domain: "nas." + s.zone, Answer: "192.168.1.2", Enabled: true})
		return service{
			env: []string{"SIGNPOST_ADGUARD_PASSWORD=" + a.Password, "ADGUARD_URL=" + a.URL, "ADGUARD_USER=admin", "ADGUARD_PASSWORD=" + a.Password},
			run: "--provider=adguard --adguard-username=admin --adguard-url=" + a.URL, externalDNS: "--provider=adguard",
			spec: fmt.Sprintf("adguard: {url: %q, username: admin, passwordSecretRef: %s}", a.URL, s.secret("credential", a.Password)), records: a.Served,
		}
	},
}

const solverSecret = "{name: credential, key: value}"

// These tests start processes of their own, which would use every DNSProvider of the shared cluster.
var secondCluster = lab.Shared(func(t lab.T) *cluster.Cluster {
	c := cluster.New(t)
	c.InstallCRDs(t)
	return c
})

func onEachService(t *testing.T, test func(*scene, service)) {
	t.Parallel()
	for name, start := range services {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sceneIn(t, secondCluster(t))
			test(s, start(s))
		})
	}
}

// start runs an install that sees only the scene's namespace, and keeps its own objects there.
func (s *scene) start(env []string, flags ...string) *lab.Operator {
	return lab.SignpostEnv(s.t, append(env, "POD_NAMESPACE="+s.ns), append([]string{
		"run", "--kubeconfig=" + s.AdminKubeconfig, "--owner=" + s.ns, "--namespace=" + s.ns, "--public-ip-source=none",
	}, flags...)...)
}

func (v service) awaitAddress(t *testing.T, address string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := v.records(); !slices.ContainsFunc(got, func(line string) bool { return slices.Contains(strings.Fields(line), address) }) {
			return fmt.Errorf("%s is not in %q", address, got)
		}
		return nil
	})
}

func TestANameFromFlagsPassesToADNSProviderAndLeavesNothingBehind(t *testing.T) {
	onEachService(t, func(s *scene, v service) {
		before := v.records()
		s.apply(ingress("app", "app.ZONE", "192.0.2.1"))
		first := s.start(v.env, strings.Fields(v.run)...)
		v.awaitAddress(s.t, "192.0.2.1")
		first.Stop(s.t)

		s.provide("service", "owner: $NS, "+v.spec)
		s.apply(ingress("app", "app.ZONE", "192.0.2.2"))
		s.start(v.env)
		v.awaitAddress(s.t, "192.0.2.2")
		s.Kubectl(s.t, "delete", "ingress", "app", "-n", s.ns)
		lab.Eventually(s.t, func() error {
			var stored corev1.ConfigMap
			lab.Must(s.t, client.IgnoreNotFound(s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: s.ns, Name: "signpost-marks"}, &stored)))
			if got := v.records(); !slices.Equal(got, before) || strings.Contains(fmt.Sprint(stored.Data), "signpost=") {
				return fmt.Errorf("the service has %q, want %q; the cluster has %v", got, before, stored.Data)
			}
			return nil
		})
	})
}

func TestEachServiceTakesExternalDNSsFlags(t *testing.T) {
	onEachService(t, func(s *scene, v service) {
		s.apply(ingress("app", "app.ZONE", "192.0.2.1"))
		lab.Output(s.t, lab.SignpostCommand(s.t, append(v.env, "POD_NAMESPACE="+s.ns), append([]string{
			"external-dns", "--once", "--source=ingress", "--kubeconfig=" + s.AdminKubeconfig, "--namespace=" + s.ns, "--metrics-address=127.0.0.1:0",
		}, strings.Fields(v.externalDNS)...)...))
		v.awaitAddress(s.t, "192.0.2.1")
	})
}

// certify gets a certificate for the zone and its wildcard, whose two challenges share a name.
func (s *scene) certify(ca *lab.CA, solver string) {
	s.t.Helper()
	s.apply(strings.Replace(ca.ClusterIssuer("acme"), "ClusterIssuer", "Issuer", 1)+"    solvers: [{dns01: "+solver+"}]", `apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: site}
spec: {secretName: site, issuerRef: {name: acme}, privateKey: {algorithm: ECDSA}, dnsNames: [ZONE, "*.ZONE"]}`)
	s.Kubectl(s.t, "wait", "-n", s.ns, "certificate/site", "--for=condition=Ready", "--timeout="+lab.Patience.String())
}

func TestEachSolverGetsACertificateAndRemovesItsChallenges(t *testing.T) {
	onEachService(t, func(s *scene, v service) {
		if v.solver == "" {
			return // it holds no TXT records
		}
		ca := lab.Pebble(s.t, v.dns)
		s.start(v.env, "--enable=certificates", "--cluster-resource-namespace="+s.ns, "--http01-address=127.0.0.1:0",
			"--dns01-recursive-nameservers="+v.dns, "--dns01-recursive-nameservers-only", "--dns01-propagation-pause=0s")
		s.certify(ca, "{"+v.solver+"}")
		awaitRecords(s.t, v.records)
	})
}

func TestAChallengeAtRoute53WaitsForItsFarServers(t *testing.T) {
	t.Parallel()
	s := sceneIn(t, secondCluster(t))
	aws := route53.Start(t, s.zone)
	aws.SetLag(nameserver.Lag{Far: 3 * time.Second})
	ca := lab.Pebble(t, aws.FarDNSAddr)
	s.start(aws.Env(), "--provider=route53", "--allow="+s.ns+"=*", "--enable=certificates", "--cluster-resource-namespace="+s.ns,
		"--http01-address=127.0.0.1:0", "--dns01-recursive-nameservers="+aws.DNSAddr, "--dns01-recursive-nameservers-only")
	s.certify(ca, "{}")
	if said := s.Kubectl(t, "get", "events", "-n", s.ns, "--field-selector=type=Warning,reportingComponent!=ipallocator-repair-controller", "-o", "name"); said != "" || len(aws.Calls("GetChange")) == 0 {
		t.Errorf("%d calls of GetChange, and the warnings %s", len(aws.Calls("GetChange")), said)
	}
}
