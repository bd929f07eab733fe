package certs

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func isReady(s certmanager.CertificateStatus) bool { return s.Conditions.Get(certmanager.Ready).True() }

func TestARenewalWindowInThePastRenewsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	w.request("site", "site.example.com")
	first := w.issued("site", 1)

	// signpost asks every six hours, and at each start.
	start := time.Now().AddDate(0, 0, 20).Truncate(time.Second)
	w.ca.SetRenewalWindow(t, first, start, start.Add(time.Hour))
	w.operator.Restart(t)
	w.await("site", func(s certmanager.CertificateStatus) bool {
		return !s.RenewalTime.Time.Before(start) && s.RenewalTime.Time.Before(start.Add(time.Hour))
	})

	w.ca.SetRenewalWindow(t, first, time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour))
	w.operator.Restart(t)
	second := w.issued("site", 2)
	contains(t, w.front.succeeded(pathNewOrder)[1].payload, `"replaces":"`+base64.RawURLEncoding.EncodeToString(first.AuthorityKeyId)+".")
	if bytes.Equal(first.RawSubjectPublicKeyInfo, second.RawSubjectPublicKeyInfo) {
		t.Error("the key was not rotated")
	}

	// A CA that always says "now" must not cause a loop.
	w.ca.SetRenewalWindow(t, second, time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour))
	w.operator.Restart(t)
	w.await("site", func(s certmanager.CertificateStatus) bool {
		left := time.Until(s.RenewalTime.Time)
		return left > 24*time.Hour && left < 5*24*time.Hour
	})
	w.wantOrders(2)
}

func TestARestoreOrATakeoverOrdersNothing(t *testing.T) {
	t.Parallel()
	old := newWorld(t).start()
	old.acmeIssuer()
	for _, name := range []string{"ours", "theirs"} {
		old.request(name, name+".example.com")
		old.issued(name, 1)
	}
	old.operator.Stop(t)

	w := bareWorld(t)
	w.dns, w.ca, w.front = old.dns, old.ca, old.front
	for from, to := range map[string]string{"ours": "ours", "theirs": "theirs", old.namespace + "-account": w.namespace + "-account"} {
		secret := old.secret(from)
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: w.namespace, Name: to, Labels: secret.Labels, Annotations: secret.Annotations}
		if secret.Annotations != nil {
			secret.Annotations["cert-manager.io/issuer-name"] = w.namespace
		}
		if from == "theirs" {
			delete(secret.Annotations, "signpost.dev/issued") // which leaves what cert-manager writes
		}
		lab.Must(t, w.cluster.Client.Create(context.Background(), secret))
	}
	version := w.secret("theirs").ResourceVersion
	w.acmeIssuer()
	w.request("ours", "ours.example.com")
	w.request("theirs", "theirs.example.com")
	w.start()
	for _, name := range []string{"ours", "theirs"} {
		if left := time.Until(w.await(name, isReady).Status.RenewalTime.Time); left < 58*24*time.Hour || left > 62*24*time.Hour {
			t.Errorf("%s is renewed in %s, want about 60 days", name, left)
		}
	}
	w.wantOrders(2)
	created := slices.DeleteFunc(w.front.succeeded(pathAccount), func(c call) bool { return c.status != 201 })
	if len(created) != 1 || w.secret("theirs").ResourceVersion != version {
		t.Errorf("%d accounts were made, and cert-manager's Secret went from version %s to %s", len(created), version, w.secret("theirs").ResourceVersion)
	}

	w.request("theirs", "theirs.example.com", "more.example.com")
	w.issued("theirs", 1)
	w.verify("theirs", "more.example.com")
}

func TestAnOrderTakesFewWritesAndARestartNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.acmeIssuer()
	w.request("first", "first.example.com")
	w.issued("first", 1)
	about := func(names ...string) []cluster.Request {
		return slices.DeleteFunc(w.cluster.Writes(t, w.user.Name), func(r cluster.Request) bool {
			return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(r.Name, name) })
		})
	}
	// A stall adds writes: of the status for each step of two seconds, and of the order Secret for a clean-up of one.
	// So the count is that of an order which met none.
	orders := 0
	lab.Eventually(t, func() error {
		orders++
		name := fmt.Sprintf("site-%03d", orders)
		w.request(name, name+".example.com")
		w.issued(name, 1)
		w.cluster.AwaitEvent(t, w.namespace, name, "Issued")
		w.awaitClean()
		writes := about(name)
		if others := slices.DeleteFunc(slices.Clone(writes), func(r cluster.Request) bool { return r.Resource == "certificates/status" }); len(others) < 2 || len(others) > 6 {
			return fmt.Errorf("one order took these writes: %v", writes)
		}
		t.Logf("%d writes: %v", len(writes), writes)
		return nil
	})

	w.operator.Stop(t)
	signed := len(w.front.succeeded(pathAccount))
	w.user = w.cluster.NewUser(t) // The audit log may still be taking the old process's last write.
	w.start().barrier("barrier")
	if writes := about("site", "first", w.namespace); len(writes) > 0 || len(w.front.succeeded(pathAccount)) != signed {
		t.Errorf("a restart wrote %v, or asked the CA for its account", writes)
	}
}

func TestUnrelatedSecretsAreNeverFetched(t *testing.T) {
	w := bareWorld(t)
	peak := func(round string) int {
		w.operator = w.run()
		for i := range 4 {
			w.barrier(fmt.Sprint(round, i))
		}
		defer w.operator.Stop(t)
		_, rest, _ := strings.Cut(lab.ReadFile(t, fmt.Sprintf("/proc/%d/status", w.operator.PID())), "VmHWM:")
		var kib int
		_, err := fmt.Sscan(rest, &kib)
		lab.Must(t, err)
		return kib >> 10
	}
	empty := peak("before-")
	// kubectl apply keeps a copy of the body in an annotation, so even their metadata is large.
	body := strings.Repeat("x", 100<<10)
	for i := range unrelatedSecrets {
		lab.Must(t, w.cluster.Client.Create(context.Background(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: fmt.Sprint("unrelated-", i), Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: body}},
			StringData: map[string]string{"release": body},
		}))
	}
	crowded := peak("after-")
	t.Logf("peak memory: %d MiB, and %d MiB among %d unrelated Secrets", empty, crowded, unrelatedSecrets)
	if crowded > empty+10 {
		t.Errorf("peak memory grew from %d to %d MiB", empty, crowded)
	}
	for _, r := range w.cluster.Requests(t, w.user.Name) {
		if r.Resource == "secrets" && (strings.HasPrefix(r.Name, "unrelated") || r.Verb == "list" && !strings.Contains(r.URI, "Selector=")) {
			t.Errorf("it asked for %v", r)
		}
	}
}

// unrelatedSecrets hold 40 MiB, four times the growth that the test allows.
const unrelatedSecrets = 200

func TestCertificatesAreLeftAloneWhileCertManagerRuns(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	// The holder's clock is an hour behind, which must not make its Lease seem lapsed.
	lease := func(seconds int) {
		w.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: cert-manager-controller}, spec: {holderIdentity: a, leaseDurationSeconds: %d, renewTime: %q}}`,
			seconds, time.Now().Add(-time.Hour).UTC().Format(metav1.RFC3339Micro))
	}
	lease(600)
	w.selfSigned()
	w.certify("site", "issuerRef: {name: self}, commonName: site, privateKey: {algorithm: ECDSA}")
	w.operator = w.run()
	contains(t, w.cluster.AwaitEvent(t, w.namespace, "site", "CertManagerRunning").Message, w.namespace+"/cert-manager-controller")
	writes := slices.DeleteFunc(w.cluster.Writes(t, w.user.Name), func(r cluster.Request) bool { return r.Resource != "secrets" && r.Group != certmanager.Group })
	if paused := w.operator.Metric(t, "signpost_certificates_paused"); len(writes) > 0 || paused != 1 {
		t.Errorf("it wrote %v, and the metric is %v", writes, paused)
	}
	lease(1)
	w.issued("site", 1)
}
