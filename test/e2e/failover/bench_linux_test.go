package failover_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

// An operation is one default interval, in which 1,000 names with an address each are checked.
func BenchmarkThousandCheckedTargets(b *testing.B) {
	const targets = 1000
	for _, protocol := range []string{"tcp", "http", "https"} {
		b.Run(protocol, func(b *testing.B) {
			listener, err := net.Listen("tcp4", ":0") // all of loopback, in this namespace
			lab.Must(b, err)
			server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}
			if protocol == "https" {
				server.StartTLS()
			} else {
				server.Start()
			}
			defer server.Close()
			var manifests strings.Builder
			for i := range targets {
				fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: Service, metadata: {name: n%[1]d, annotations: {signpost.dev/hostname: n%[1]d.example.com, "+
					"signpost.dev/target: 127.1.%d.%d, signpost.dev/check: '%s:%d'}}}\n", i, i/250, 1+i%250, protocol, listener.Addr().(*net.TCPAddr).Port)
			}
			bind := lab.BIND(b, "example.com")
			o := lab.SignpostEnv(b, bind.Env(), append([]string{"run", "-f", lab.WriteFile(b, b.TempDir(), "all.yaml", manifests.String()), "--owner=bench",
				"--enable=checks", "--check-network=127.1.0.0/16"}, bind.Flags()...)...)
			allPass := func() error {
				if n := o.Metric(b, "signpost_checked_targets", `health="passing"`); n != targets {
					return fmt.Errorf("%v targets pass", n)
				}
				return nil
			}
			o.Await(b, allPass)
			before := o.CPUTime(b)
			for b.Loop() {
				time.Sleep(5 * time.Second)
			}
			b.ReportMetric(100*(o.CPUTime(b)-before).Seconds()/b.Elapsed().Seconds(), "%core")
			lab.Must(b, allPass())
		})
	}
}
