package health

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

const oftenResync = "--resync-interval=1s"

func raiseForNames(s *scenario) {
	var cf *cloudflare.Server
	s.install, cf = onCloudflare(s.t, sharedCluster(s.t), "example.net")
	cf.SetStatus("example.net", "pending", "full")
	cf.Add(s.t, cloudflare.Record{Name: site.Host("team"), Type: "NS", Content: "ns.example.org"})
	overwrite := func(name string) func() {
		return func() { cf.Edit(s.t, site.Host(name), func(r *cloudflare.Record) { r.Content = "192.0.2.99" }) }
	}
	s.apply(service("drifts", "192.0.2.1"), service("holder", "192.0.2.1"))
	s.start(oftenResync)
	s.Await("192.0.2.1", site.Host("drifts"), site.Host("holder"))
	s.raise(
		on("bad-ttl", "InvalidAnnotation", service("bad-ttl", "192.0.2.1", "ttl=soon")),
		on("misspelt", "UnknownAnnotation", service("misspelt", "192.0.2.1", "tll=60")),
		on("two-ttls", "AnnotationConflict", service("two-ttls", "192.0.2.1", "ttl=60", "external-dns.alpha.kubernetes.io/ttl=120")),
		on("nameless", "NoNames", site.ServiceManifest("nameless", "publish=true")),
		on("abroad", "NoZone", service("abroad", "192.0.2.1", "hostname=a.example.edu")),
		on("reserved", "NotAllowed", service("reserved", "192.0.2.1", "hostname=_signpost.example.com")),
		on("no-address", "WaitingForTarget", ingress("no-address", `signpost.dev/publish: "true"`)),
		on("loser", "Conflict", service("loser", "a.example.net", "hostname=holder.example.com")).firing("SignpostNamesFailing", `signpost_names{state="failed"} [1-9].*`),
		on("loop", "CNAMELoop", service("loop", site.Host("loop-2")), service("loop-2", site.Host("loop"))),
		on("itself", "Unsupported", service("itself", site.Host("itself"))),
		on("unchecked", "NotChecked", service("unchecked", "192.0.2.1", "check=tcp:443")),
		on("lan", "PrivateAddress", service("lan", "192.168.1.2")),
		on("inactive", "ZoneInactive", service("inactive", "192.0.2.1", "hostname=a.example.net")),
		on("below", "Shadowed", service("below", "192.0.2.1", "hostname=app.team.example.com")),
		on("drifts", "DriftRemoved").by(overwrite("drifts")),
	)
	// A second install with the same owner and objects shows only by undoing each repair.
	s.raise(on("drifts", "DuplicateOwner").by(overwrite("drifts")).firing("SignpostDuplicateOwner", `signpost_duplicate_owner_names.* 1`))

	s.start("--fqdn-template={{.Nope}}")
	s.raise(on("nameless", "TemplateFailed"))
}

func raiseAtProvider(s *scenario) {
	var cf *cloudflare.Server
	s.install, cf = onCloudflare(s.t, sharedCluster(s.t))
	s.start("--max-names-per-namespace=5")
	s.raise(on("many", "LimitExceeded", service("many", "192.0.2.1", "hostname=a.example.com,b.example.com,c.example.com,d.example.com,e.example.com,f.example.com")))
	s.start()

	failWrites := func(failure cloudflare.Failure) {
		cf.SetFaults(cloudflare.Faults{Before: func(r cloudflare.Request) *cloudflare.Failure {
			if r.Kind != cloudflare.Write {
				return nil
			}
			return &failure
		}})
	}
	failWrites(cloudflare.Failure{Status: http.StatusBadRequest, Code: 81045, Message: "Record quota exceeded."})
	s.raise(on("refused", "RecordRefused", service("refused", "192.0.2.1")))
	cf.Throttle(time.Hour)
	s.raise(on("throttled", "RateLimited", service("throttled", "192.0.2.1")))

	revoked := cloudflare.Start(s.t, site.Zone)
	revoked.SetFaults(cloudflare.Faults{Revoked: true})
	s.Env = revoked.Env()
	s.launch()
	s.raise(on("refused", "AccessDenied").firing("SignpostProviderDown", `signpost_provider_up.* 0`))
}

// target is a port on loopback that counts its connections.
type target struct {
	net.Listener
	connections atomic.Int64
}

func listen(t *testing.T, address string) *target {
	listener, err := net.Listen("tcp", address)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	target := &target{Listener: listener}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			target.connections.Add(1)
			_ = conn.Close()
		}
	}()
	return target
}

func raiseWithChecks(s *scenario) {
	s.install = onBuiltIn(s.t)
	port := lab.FreePort(s.t)
	check := fmt.Sprint("check=tcp:", port)
	var targets []*target
	for i := range 6 {
		targets = append(targets, listen(s.t, fmt.Sprintf("127.0.1.%d:%d", i+1, port)))
	}
	s.apply(service("one-of-two", "127.0.1.1,127.0.1.2", check), service("last", "127.0.1.1", check), service("falls-back", "127.0.1.1", check, "fallback-target=192.0.2.1"),
		service("all", "127.0.1.2,127.0.1.3,127.0.1.4,127.0.1.5,127.0.1.6", check))
	s.start("--enable=checks", "--check-network=127.0.1.0/24", "--check-interval=500ms")
	for _, target := range targets {
		// Two successes make a target count. The third connection shows that they have been noted.
		site.AwaitCount(s.t, "checks", 3, func() int { return int(target.connections.Load()) })
	}
	lab.Must(s.t, targets[0].Close())
	s.raise(
		on("one-of-two", "CheckFailed"), on("last", "NoHealthyTarget"), on("falls-back", "FallbackInUse"),
		on("never", "CheckNeverPassed", service("never", "127.0.1.99", check)),
		on("other-family", "FallbackUnusable", service("other-family", "127.0.1.2", check, "fallback-target=2001:db8::1")),
	)
	for _, target := range targets[1:] {
		lab.Must(s.t, target.Close())
	}
	s.raise(on("all", "ChecksSuspended"))
}

func raiseWithFewRights(s *scenario) {
	s.install, _ = onCloudflare(s.t, sharedCluster(s.t))
	s.runAs(`{apiGroups: [""], resources: [events, services, configmaps], verbs: ["*"]}`)
	s.launch()
	s.raise(on("on-nodes", "SourceUnreadable",
		"{apiVersion: v1, kind: Service, metadata: {name: on-nodes, annotations: {signpost.dev/hostname: nodes.example.com}}, spec: {type: NodePort, ports: [{port: 80}]}}",
	).firing("SignpostSourceUnreadable", `signpost_source_readable.* 0`),
		on("on-nodes", "SourceUnreadable").firing("SignpostCertificateKindUnreadable", `signpost_certificates_unreadable_kinds [1-9].*`))
	s.launch("--owner=")
	s.raise(on("web", "NoOwner", service("web", "192.0.2.1")))
}
