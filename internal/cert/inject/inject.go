// Package inject puts CAs into the webhook configurations, CRDs and APIServices that ask for them.
package inject

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonNoCA means that the CA that an object asks to have injected cannot be had.
const ReasonNoCA = "CANotInjected"

const (
	fromCertificate = "inject-ca-from"
	fromSecret      = "inject-ca-from-secret"
	fromAPIServer   = "inject-apiserver-ca"
)

type injector struct {
	target
	cluster *work.Cluster
	cache   client.Reader
	needs   *work.Needs
	queue   *work.Queue
	// lastAdded has, by an object's name, the time at which this leader last added a CA to it.
	lastAdded sync.Map
}

// Run works until ctx ends. The cache holds the Certificates.
func Run(ctx context.Context, cluster *work.Cluster, cache client.Reader, needs *work.Needs) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, t := range targets {
		in := &injector{target: t, cluster: cluster, cache: cache, needs: needs}
		in.queue = work.NewQueue(ctx, cluster.Log.With("kind", t.kind), in.pass)
		wg.Go(in.queue.Wait)
		wg.Go(func() { cluster.Follow(ctx, t.api(), "", func(o metav1.Object, _ bool) { in.changed(o) }) })
	}
}

func (in *injector) changed(o metav1.Object) {
	if in.sourceOf(o).how != "" {
		in.queue.Wake(work.Key{Name: o.GetName()})
	} else {
		in.cluster.Env.Events.Forget(kube.Ref{Kind: in.kind, Name: o.GetName()})
	}
}

// source is where an object wants its CA from; how is "" for nowhere.
type source struct {
	how string
	work.Key
}

func annotation(o metav1.Object, name string) string {
	for _, group := range []string{certmanager.Group, certmanager.RetiredGroup} {
		if value := strings.TrimSpace(o.GetAnnotations()[group+"/"+name]); value != "" {
			return value
		}
	}
	return ""
}

// sourceOf leaves to other processes what lies outside the one namespace that this one may be limited to.
func (in *injector) sourceOf(o metav1.Object) source {
	only := in.cluster.Env.Namespace
	for _, how := range []string{fromCertificate, fromSecret} {
		if value := annotation(o, how); value != "" {
			namespace, name, _ := strings.Cut(value, "/")
			if only != "" && namespace != only {
				return source{}
			}
			return source{how, work.Key{Namespace: namespace, Name: name}}
		}
	}
	if only == "" && strings.EqualFold(annotation(o, fromAPIServer), "true") {
		return source{how: fromAPIServer}
	}
	return source{}
}

func (in *injector) pass(ctx context.Context, key work.Key) (time.Time, error) {
	reader, object, events := in.needs.Begin(in.cluster, in.queue, key), &unstructured.Unstructured{}, in.cluster.Env.Events
	object.SetGroupVersionKind(in.gvk())
	if _, err := in.cluster.Find(ctx, key, object); err != nil {
		return time.Time{}, err
	}
	from := in.sourceOf(object)
	if from.how == "" {
		events.Forget(kube.Ref{Kind: in.kind, Name: key.Name})
		return time.Time{}, nil
	}
	cas, err := in.read(ctx, reader, from)
	if fault.Of(err, "").Kind == fault.Person {
		events.SetWarnings(kube.RefTo(in.gvk(), object), "inject", kube.Warning{Reason: ReasonNoCA, Message: err.Error()})
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	var warnings []kube.Warning
	if len(in.holders(object.Object)) == 0 && in.kind != "CustomResourceDefinition" { // Many CRDs have the annotation and no webhook.
		warnings = append(warnings, kube.Warning{Reason: ReasonNoCA, Message: "this object has no webhook to put the CA into"})
	}
	for _, other := range []string{fromSecret, fromAPIServer} {
		if value := annotation(object, other); other != from.how && value != "" && !strings.EqualFold(value, "false") {
			warnings = append(warnings, kube.Warning{Reason: ReasonNoCA, Message: "cert-manager.io/" + other + " has no effect beside cert-manager.io/" + from.how + "; keep one"})
		}
	}
	events.SetWarnings(kube.RefTo(in.gvk(), object), "inject", warnings...)
	before := object.DeepCopy()
	var again time.Time
	for _, holder := range in.holders(object.Object) {
		text, _ := holder["caBundle"].(string)
		old, _ := base64.StdEncoding.DecodeString(text)
		if lacksAny(old, cas) {
			in.lastAdded.Store(key.Name, time.Now())
		}
		stored, _ := in.lastAdded.Load(key.Name)
		lastAdded, _ := stored.(time.Time)
		merged, next := merge(old, cas, lastAdded, time.Now())
		if again = fault.Earliest(again, next); !bytes.Equal(old, merged) {
			holder["caBundle"] = base64.StdEncoding.EncodeToString(merged)
		}
	}
	if again.IsZero() {
		in.lastAdded.Delete(key.Name)
	}
	return again, in.cluster.PatchUnowned(ctx, before, object)
}

func (in *injector) read(ctx context.Context, reader work.Reader, from source) ([]*x509.Certificate, error) {
	if from.how == fromAPIServer {
		config := in.cluster.Env.Config
		data, _ := os.ReadFile(config.CAFile)
		cas, err := pki.ParseChain(slices.Concat(config.CAData, data))
		if err != nil {
			return nil, fault.NeedsPerson(ReasonNoCA, "signpost's kubeconfig has no CA of the API server")
		}
		return cas, nil
	}
	secret, err := in.secret(ctx, reader, from)
	if err != nil {
		return nil, err
	}
	cas, err := pki.ParseChain(secret.Data[tlssecret.KeyCA])
	if err != nil {
		return nil, fault.NeedsPerson(ReasonNoCA, "the Secret %s/%s has no usable ca.crt; an ACME issuer gives none", secret.Namespace, secret.Name)
	}
	return cas, nil
}

func (in *injector) secret(ctx context.Context, reader work.Reader, from source) (*corev1.Secret, error) {
	if from.Namespace == "" || from.Name == "" || strings.Contains(from.Name, "/") {
		return nil, fault.NeedsPerson(ReasonNoCA, "cert-manager.io/%s must be of the form NAMESPACE/NAME", from.how)
	}
	name := from.Name
	if from.how == fromCertificate {
		var certificate certmanager.Certificate
		reader.Need(certmanager.KindCertificate, from.Key)
		if err := in.cache.Get(ctx, from.Key, &certificate); apierrors.IsNotFound(err) {
			return nil, fault.NeedsPerson(ReasonNoCA, "the Certificate %s does not exist", from.Key)
		} else if err != nil {
			return nil, err
		}
		name = certificate.Spec.SecretName
	}
	secret, err := reader.Secret(ctx, from.Namespace, name)
	switch {
	case err != nil:
		return nil, err
	case secret == nil:
		return nil, fault.NeedsPerson(ReasonNoCA, "the Secret %s/%s does not exist yet", from.Namespace, name)
	case from.how == fromCertificate && tlssecret.CertificateName(secret) != from.Name:
		return nil, fault.NeedsPerson(ReasonNoCA, "the Secret %s/%s is not that of the Certificate %s", from.Namespace, name, from.Name)
	case from.how == fromSecret && !strings.EqualFold(annotation(secret, "allow-direct-injection"), "true"):
		return nil, fault.NeedsPerson(ReasonNoCA, `the Secret %s needs the annotation cert-manager.io/allow-direct-injection: "true"`, from.Key)
	}
	return secret, nil
}
