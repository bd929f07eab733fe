// Command demo shows a name following the public address, a certificate and a failover, with the built binary and real servers on loopback.
// `make demo` runs it.
package main

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const (
	zone         = "example.com"
	name         = "home." + zone
	firstAddress = "203.0.113.7"
	nextAddress  = "198.51.100.23"
	pollInterval = 200 * time.Millisecond
)

const service = `apiVersion: v1
kind: Service
metadata:
  name: home
  annotations:
    signpost.dev/hostname: ` + name + `
    signpost.dev/target: public-ip
spec:
  ports: [{port: 443}]
`

type demo struct {
	t        lab.T
	cluster  *cluster.Cluster
	operator *lab.Operator
	// addressFile holds what the echo service answers.
	addressFile string
	dnsServer   string
}

func main() {
	keep := flag.Bool("keep", false, "stay up until interrupted")
	flag.Parse()
	os.Exit(lab.Run(func(t lab.T) {
		d := start(t)
		d.publish()
		d.changeAddress()
		d.certify()
		d.failOver()
		if *keep {
			d.printCommands()
			select {}
		}
		fmt.Println("\nDone. `make demo KEEP=1` stays up, to play with.")
	}))
}

func step(format string, args ...any) { fmt.Printf("\n==> "+format+"\n", args...) }

func show(text string) {
	fmt.Println("    " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    "))
}

func start(t lab.T) *demo {
	d := &demo{t: t, addressFile: filepath.Join(t.TempDir(), "address"), dnsServer: lab.FreeAddr(t)}
	step("Starting etcd and kube-apiserver")
	d.cluster = cluster.New(t)
	d.cluster.ApplyCRDs(t, lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "--crds")))

	step("Starting an address echo service that answers %s", firstAddress)
	d.setAddress(firstAddress)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, d.addressFile) }))
	t.Cleanup(echo.Close)

	step("Starting signpost with its built-in DNS server")
	args := []string{"run", "--owner=demo", "--provider=builtin", "--zone=" + zone, "--builtin-address=" + d.dnsServer,
		"--public-ip-source=" + echo.URL, "--public-ip-interval=" + pollInterval.String(),
		"--enable=checks", "--check-network=127.0.0.0/24", "--check-interval=" + checkInterval.String(),
		"--enable=certificates", "--dns01-recursive-nameservers=" + d.dnsServer, "--dns01-recursive-nameservers-only"}
	show("signpost " + strings.Join(args, " \\\n  "))
	d.operator = lab.Signpost(t, append(args, "--kubeconfig="+d.cluster.Kubeconfig)...).AwaitReady(t)
	return d
}

// setAddress renames the file into place, so that the echo service never reads half of it.
func (d *demo) setAddress(address string) {
	lab.Must(d.t, os.Rename(lab.WriteFile(d.t, filepath.Dir(d.addressFile), "next", address+"\n"), d.addressFile))
}

func (d *demo) publish() {
	step("Applying a Service")
	show(service)
	began := time.Now()
	d.cluster.Apply(d.t, service)
	d.awaitAnswer(name, began, firstAddress)
}

func (d *demo) changeAddress() {
	step("Changing the public address to %s (signpost asks every %s here, every 30s by default)", nextAddress, pollInterval)
	began := time.Now()
	d.setAddress(nextAddress)
	d.awaitAnswer(name, began, nextAddress)
}

func (d *demo) awaitAnswer(name string, since time.Time, addresses ...string) {
	d.operator.Await(d.t, func() error { return lab.Resolves(d.dnsServer, name, dns.TypeA, addresses...) })
	took := time.Since(since)
	reply, err := lab.Query(d.dnsServer, name, dns.TypeA)
	lab.Must(d.t, err)
	step("The DNS server's answer, %s later", took.Round(time.Millisecond))
	for _, rr := range reply.Answer {
		show(rr.String())
	}
}

func (d *demo) printCommands() {
	host, port, _ := net.SplitHostPort(d.dnsServer)
	step("Everything stays up until you press Ctrl-C. In another terminal, try:")
	show(fmt.Sprintf(`export KUBECONFIG=%[1]s PATH=%[2]s:%[3]s:$PATH
dig @%[4]s -p %[5]s +short %[6]s
echo 192.0.2.99 > %[7]s    # a new public address
kubectl annotate service home --overwrite signpost.dev/hostname=%[6]s,www.%[8]s
kubectl get publicaddress,certificate
kubectl events --for service/home
signpost status --server %[9]s
signpost explain %[6]s --server %[9]s`,
		d.cluster.AdminKubeconfig, filepath.Dir(lab.Binary(d.t)), lab.Path(d.t, ".cache", "bin"), host, port, name, d.addressFile, zone, d.operator.URL))
	fmt.Printf("\n    The status page is at %s\n", d.operator.URL)
}
