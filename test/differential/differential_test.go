//go:build differential

// Package differential runs signpost and a real external-dns on the same work.
// PEER_EXTERNAL_DNS is the path of that binary; docs/external-dns.md gives the command.
package differential

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the random clusters")
	clusters = flag.Int("clusters", 200, "number of random clusters")
)

const scenesPerCluster = 8

func TestMain(m *testing.M) { lab.Main(m) }

func peer(t lab.T) string {
	path := os.Getenv("PEER_EXTERNAL_DNS")
	if path == "" {
		t.Fatalf("set PEER_EXTERNAL_DNS to the path of an external-dns binary")
	}
	return path
}

var allSources = strings.Fields(`--source=ingress --source=service --source=crd --source=node --source=pod --source=traefik-proxy
	--source=gateway-httproute --source=gateway-grpcroute --source=gateway-tlsroute --source=gateway-tcproute --source=gateway-udproute
	--source=istio-gateway --source=istio-virtualservice --source=openshift-route --source=contour-httpproxy --source=kong-tcpingress
	--source=skipper-routegroup --source=ambassador-host --source=f5-virtualserver --source=f5-transportserver --source=gloo-proxy`)

// profiles are the flags under which every cluster is tried. Those that map or filter
// targets leave out the contested names, where external-dns merges first.
var profiles = map[string]string{
	"defaults": "--policy=sync",
	"filters": `--policy=sync --txt-prefix=edns- --label-filter=tier=edge --annotation-filter=audience=public --ingress-class=public
		--gateway-label-filter=tier --exclude-domains=c1.example.com --ignore-non-host-network-pods --ignore-ingress-tls-spec
		--service-type-filter=LoadBalancer --service-type-filter=ClusterIP --openshift-router-name=public --traefik-enable-legacy --traefik-disable-new`,
	"targets": `--policy=sync --txt-suffix=-own --txt-wildcard-replacement=any --publish-internal-services --publish-host-ip --expose-internal-ipv6
		--no-exclude-unschedulable --always-publish-not-ready-addresses --default-targets=203.0.113.1 --min-ttl=45s --traefik-enable-legacy`,
	"types": `--policy=sync --txt-prefix=%{record_type}.own. --txt-wildcard-replacement=any --rfc2136-min-ttl=30s --ignore-ingress-rules-spec
		--regex-domain-exclusion=^(a-|contested) --nat64-networks=64:ff9b::/96 --exclude-target-net=198.51.100.0/25
		--managed-record-types=A --managed-record-types=CNAME --managed-record-types=TXT --managed-record-types=NS`,
	"templates": `--policy=upsert-only --fqdn-template={{.Name}}.{{.Kind|toLower}}.{{.Namespace}}x.example.com --pod-source-domain=pods.example.com
		--target-net-filter=192.0.2.0/24 --target-net-filter=10.0.0.0/8 --regex-domain-exclusion=^contested`,
	"combined": `--policy=create-only --fqdn-template={{.Name}}.{{.Kind|toLower}}.{{.Namespace}}x.example.com --combine-fqdn-annotation --ignore-hostname-annotation`,
	"target templates": `--policy=upsert-only --fqdn-template={{.Name}}.{{.Kind|toLower}}.{{.Namespace}}x.example.com --target-template=203.0.113.5,2001:db8::5
		--regex-domain-exclusion=^contested`,
	"pair template": `--policy=upsert-only --fqdn-target-template={{.Name}}.{{.Kind|toLower}}.{{.Namespace}}x.example.com:203.0.113.6 --regex-domain-exclusion=^contested`,
}

// side is a BIND with the flags that point either program at it.
type side struct {
	*lab.NameServer
	flags []string
	// caFile is for external-dns's Skipper source, which does not read the CA in the kubeconfig.
	caFile string
}

func newSide(t lab.T, c *cluster.Cluster, flags ...string) side {
	bind := lab.BIND(t, zone)
	return side{bind, slices.Concat(bind.ExternalDNSFlags(), flags, []string{
		"--kubeconfig=" + c.Kubeconfig, "--metrics-address=" + lab.FreeAddr(t), "--txt-owner-id=lab", "--once",
		"--kube-api-qps=1000", "--kube-api-burst=1000",
	}), lab.WriteFile(t, t.TempDir(), "ca.pem", string(c.Config.CAData))}
}

// pass is what one run of a program did.
type pass struct {
	updates int
	log     string
}

func (s side) run(t lab.T, command lab.Command) pass {
	before := s.Updates(t)
	result := lab.Exec(t, command)
	if result.Code != 0 {
		t.Fatalf("%s: exit code %d\n%s", command.Name, result.Code, result.Stderr[max(0, len(result.Stderr)-2000):])
	}
	return pass{s.Updates(t) - before, result.Stderr}
}

func (s side) signpost(t lab.T) pass {
	return s.run(t, lab.SignpostCommand(t, nil, append([]string{"--approve-deletions", "--log-level=debug"}, s.flags...)...))
}

func (s side) externalDNS(t lab.T) pass {
	return s.run(t, lab.Command{Name: peer(t), Args: s.flags, Env: []string{"SSL_CERT_FILE=" + s.caFile}})
}

// rests fails if a pass sends any update.
func (s side) rests(t *testing.T, who string, program func(lab.T) pass) {
	t.Helper()
	before := s.Records(t, zone)
	if updates := program(t).updates; updates > 0 {
		t.Errorf("%s sent %d updates", who, updates)
		report(t, "before", before, "after", s.Records(t, zone))
	}
}

// report fails with the lines that only one zone has.
func report(t *testing.T, aName string, a []string, bName string, b []string) {
	t.Helper()
	var lines []string
	only := func(name string, these, others []string) {
		for _, line := range these {
			if _, found := slices.BinarySearch(others, line); !found {
				lines = append(lines, fmt.Sprintf("%s: %s", name, line))
			}
		}
	}
	only(aName, a, b)
	only(bName, b, a)
	if len(lines) > 0 {
		t.Errorf("%d lines differ:\n%s", len(lines), strings.Join(lines[:min(len(lines), 40)], "\n"))
	}
}

func forAll(t lab.T, keys []sceneKey, do func(sceneKey) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, key := range keys {
		group.Go(func() error { return do(key) })
	}
	lab.Must(t, group.Wait())
}

func TestRandomClustersGiveEqualZonesAndEitherProgramTakesOverWithoutAWrite(t *testing.T) {
	peer(t)
	c := cluster.New(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "externaldns.k8s.io_dnsendpoints.yaml"))
	c.ApplyCRDs(t, crds())
	// Server-side apply takes only one address of each type.
	shared, err := cluster.Decode(nodes())
	lab.Must(t, err)
	for _, node := range shared {
		lab.Must(t, c.Client.Create(t.Context(), node))
	}
	var keys []sceneKey
	for i := range *clusters {
		c.Apply(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": {"half": "%d"}}}`, namespaceOf(i), i%2))
		for j := range scenesPerCluster {
			keys = append(keys, sceneKey{i, j, 0})
		}
	}
	apply := func(key sceneKey) error { return c.TryApply("", newScene(key).manifests()) }
	forAll(t, keys, apply)

	theirs, ours := map[string]side{}, map[string]side{}
	for name, flags := range profiles {
		all := slices.Concat(allSources, glooNamespaces(), strings.Fields(flags))
		theirs[name], ours[name] = newSide(t, c, all...), newSide(t, c, all...)
	}
	// A name that had rivals may keep another TTL afterwards, so earlier rounds count too.
	logs := map[string]string{}
	round := func(t *testing.T) {
		for _, name := range slices.Sorted(maps.Keys(profiles)) {
			t.Run(name, func(t *testing.T) { logs[name] = compare(t, theirs[name], ours[name], logs[name]) })
		}
	}
	t.Run("from an empty zone", round)

	// A quarter of the scenes go, a quarter get other targets, and each cluster gets a new one.
	random := rand.New(rand.NewPCG(*seed, 3))
	var changed []sceneKey
	for _, key := range keys {
		switch random.IntN(4) {
		case 0:
			c.Delete(t, "", newScene(key).manifests())
		case 1:
			changed = append(changed, sceneKey{key.cluster, key.index, 1})
		}
		if key.index == 0 {
			changed = append(changed, sceneKey{key.cluster, scenesPerCluster, 0})
		}
	}
	forAll(t, changed, apply)
	t.Run("after changes", round)
}

// compare runs both programs on both zones, and returns signpost's log after the earlier one.
func compare(t *testing.T, theirs, ours side, earlier string) string {
	first := ours.signpost(t)
	if theirs.externalDNS(t).updates == 0 || first.updates == 0 {
		t.Fatal("a program had nothing to write")
	}
	// external-dns adds before it deletes, so a change to or from a CNAME takes it two passes.
	theirs.externalDNS(t)
	all := theirs.Records(t, zone)
	d := documented(earlier+first.log, ours.flags, all)
	want := d.strip(all)
	t.Logf("compared %d of %d records; %d names have rivals", len(want), len(all), len(d.rivalled))
	report(t, "external-dns", want, "signpost", d.strip(ours.Records(t, zone)))

	theirs.rests(t, "signpost, on external-dns's zone,", theirs.signpost)
	back := ours.externalDNS(t)
	writes := writePattern.FindAllStringSubmatch(back.log, -1)
	if (back.updates > 0) != (len(writes) > 0) {
		t.Errorf("external-dns sent %d updates and logged %d records", back.updates, len(writes))
	}
	var unexpected []string
	for _, write := range writes {
		if !d.covers(write[1]) {
			unexpected = append(unexpected, write[0])
		}
	}
	report(t, "external-dns, on signpost's zone", unexpected, "", nil)
	return earlier + first.log
}
