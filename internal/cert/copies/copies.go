// Package copies keeps copies of a Certificate's Secret in the namespaces that it asks for.
package copies

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/cache"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

const (
	// AnnotationCopyTo on a Certificate lists the namespaces that get a copy of its Secret, or is * for all.
	AnnotationCopyTo = "signpost.dev/copy-to"
	// A copy has the label, and names its Certificate in sourceKey as NAMESPACE/NAME.
	label     = "signpost.dev/copy"
	sourceKey = "signpost.dev/copy-of"

	// ReasonNotCopied means that a namespace in signpost.dev/copy-to has no copy of the Certificate's Secret; the message says why.
	ReasonNotCopied = "NotCopied"
	// ReasonCopyLeft means that a copy of a Certificate's Secret is no longer asked for, and so no longer renewed; delete it once nothing uses it.
	ReasonCopyLeft = "CopyLeft"
)

const (
	warningsKey = "copies"
	// maxWarnings bounds the events on one Certificate.
	maxWarnings = 10
	// What a pass needs: the set of namespaces, and the copies of one Certificate.
	needNamespaces, needCopies = "namespaces", "copies"
)

// copiedKeys are those that signpost writes. Whatever else is in the Secret stays in its namespace.
var copiedKeys = tlssecret.DataKeys()

type copier struct {
	cluster      *work.Cluster
	certificates *cache.Cache
	needs        *work.Needs
	from         []string
	queue        *work.Queue
	// targets holds the namespaces and the copies. watchTargets fills it, once a Certificate may have copies.
	targets      *cache.Cache
	watchTargets func()
}

// Run works until ctx ends. from lists the namespaces whose Certificates may ask for copies.
func Run(ctx context.Context, cluster *work.Cluster, certificates *cache.Cache, needs *work.Needs, from []string) {
	var wg sync.WaitGroup
	defer wg.Wait()
	c := &copier{cluster: cluster, certificates: certificates, needs: needs, from: from, targets: newTargets()}
	c.queue = work.NewQueue(ctx, cluster.Log.With("kind", "copy"), c.pass)
	c.watchTargets = sync.OnceFunc(func() {
		c.targets.Observe(ctx, &corev1.Namespace{}, func(_ work.Key, before, after client.Object) {
			if before == nil || after != nil && before.GetUID() != after.GetUID() {
				needs.Changed(needNamespaces, work.Key{})
			}
		})
		c.targets.Observe(ctx, &corev1.Secret{}, func(_ work.Key, before, after client.Object) {
			needs.Changed(needCopies, sourceOf(cmp.Or(before, after)))
		})
		wg.Go(func() {
			c.targets.Run(ctx, cluster.Env.ListWatch, func(resource string, err error) { cluster.ReportRead(resource+" for copies", err) })
		})
	})
	certificates.Observe(ctx, &certmanager.Certificate{}, func(key work.Key, before, after client.Object) {
		if asked(before) != asked(after) || asked(after) != "" && (before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID()) {
			c.queue.Wake(key)
		}
	})
	c.queue.Wait()
}

func asked(certificate client.Object) string {
	if certificate == nil {
		return ""
	}
	return strings.TrimSpace(certificate.GetAnnotations()[AnnotationCopyTo])
}

func sourceOf(secret client.Object) (key work.Key) {
	if secret.GetLabels()[label] == "true" {
		key.Namespace, key.Name, _ = strings.Cut(secret.GetAnnotations()[sourceKey], "/")
	}
	return key
}

// digestKey is the only key of a cached copy, so that the cache holds no private key.
const digestKey = "digest"

func newTargets() *cache.Cache {
	return cache.New(
		work.Namespaces(),
		cache.Kind{
			API:    listwatch.API{Groups: []string{""}, Resource: "secrets", BuiltIn: true, Large: true, New: func() metav1.Object { return &corev1.Secret{} }},
			Labels: label + "=true",
			Trim: func(o client.Object) {
				secret, _ := o.(*corev1.Secret)
				secret.Data = map[string][]byte{digestKey: digest(copiedData(secret))}
			},
		},
	)
}

func copiedData(secret *corev1.Secret) map[string][]byte {
	data := maps.Clone(secret.Data)
	maps.DeleteFunc(data, func(key string, _ []byte) bool { return !slices.Contains(copiedKeys, key) })
	return data
}

func digest(data map[string][]byte) []byte {
	text, _ := json.Marshal(data) // It cannot fail, and sorts the keys.
	sum := sha256.Sum256(text)
	return sum[:]
}

func (c *copier) pass(ctx context.Context, key work.Key) (again time.Time, err error) {
	reader, certificate := c.needs.Begin(c.cluster, c.queue, key), &certmanager.Certificate{}
	if err := c.certificates.Get(ctx, key, certificate); err != nil || certificate.DeletionTimestamp != nil {
		c.cluster.Env.Events.SetWarnings(kube.Ref{Kind: certmanager.KindCertificate, Namespace: key.Namespace, Name: key.Name}, warningsKey)
		return again, nil // Copies outlive their Certificate, as its Secret does.
	}
	var problems []error
	switch {
	case c.cluster.Env.Namespace == "" && slices.Contains(c.from, key.Namespace):
		problems, err = c.copyAll(ctx, reader, certificate)
	case asked(certificate) == "":
	case c.cluster.Env.Namespace != "":
		problems = append(problems, fmt.Errorf("%s has no effect, because signpost is limited to one namespace", AnnotationCopyTo))
	default:
		problems = append(problems, fmt.Errorf("%s has no effect until signpost runs with --copy-from=%s (in the chart, certificates.copyFrom)", AnnotationCopyTo, key.Namespace))
	}
	var warnings []kube.Warning
	for _, problem := range problems[:min(len(problems), maxWarnings)] {
		warnings = append(warnings, kube.Warning{Reason: fault.Of(problem, ReasonNotCopied).Reason, Message: problem.Error()})
	}
	c.cluster.Env.Events.SetWarnings(work.Ref(certmanager.KindCertificate, certificate), warningsKey, warnings...)
	return again, err
}

// copyAll returns what to say on the Certificate, and an error if something is worth trying again.
func (c *copier) copyAll(ctx context.Context, reader work.Reader, certificate *certmanager.Certificate) (problems []error, err error) {
	key := client.ObjectKeyFromObject(certificate)
	c.watchTargets()
	reader.Need(needNamespaces, work.Key{})
	reader.Need(needCopies, key)
	if !c.targets.AwaitAnswers(ctx) {
		return nil, ctx.Err()
	}
	var namespaces corev1.NamespaceList
	var copies corev1.SecretList
	if err := errors.Join(c.targets.List(ctx, &namespaces, client.UnsafeDisableDeepCopy), c.targets.List(ctx, &copies, client.UnsafeDisableDeepCopy)); err != nil {
		return []error{err}, err
	}
	listed := flagtype.Split(asked(certificate))
	for _, name := range listed {
		if name != "*" && len(validation.IsDNS1123Label(name)) > 0 {
			problems = append(problems, fmt.Errorf("%s lists %.80q, which is neither * nor the name of a namespace", AnnotationCopyTo, name))
		}
	}
	wanted := func(namespace string) bool {
		return namespace != key.Namespace && (slices.Contains(listed, "*") || slices.Contains(listed, namespace))
	}
	// A copy is never deleted: a typo in the annotation must not take a site's certificate away.
	digests, left := map[string][]byte{}, []string{}
	for _, secret := range copies.Items {
		switch {
		case sourceOf(&secret) != key || tlssecret.CertificateName(&secret) != "":
		case wanted(secret.Namespace) && secret.Name == certificate.Spec.SecretName:
			digests[secret.Namespace] = secret.Data[digestKey]
		default:
			left = append(left, secret.Namespace+"/"+secret.Name)
		}
	}
	if slices.Sort(left); len(left) > 0 {
		problems = append(problems, fault.NeedsPerson(ReasonCopyLeft, "%d copies are no longer asked for and will not be renewed; delete them once nothing uses them: %s",
			len(left), strings.Join(left[:min(len(left), maxWarnings)], ", ")))
	}
	data, err := issuedData(ctx, reader, certificate)
	if data == nil {
		return problems, err
	}
	slices.SortFunc(namespaces.Items, func(a, b corev1.Namespace) int { return cmp.Compare(a.Name, b.Name) })
	current := digest(data)
	for _, namespace := range namespaces.Items {
		if !wanted(namespace.Name) || namespace.DeletionTimestamp != nil || bytes.Equal(digests[namespace.Name], current) {
			continue
		}
		failure := c.write(ctx, reader, key, work.Key{Namespace: namespace.Name, Name: certificate.Spec.SecretName}, data)
		if failure != nil && !apierrors.IsConflict(failure) && !apierrors.IsAlreadyExists(failure) {
			problems = append(problems, fault.NeedsPerson(ReasonNotCopied, "the namespace %s has no current copy: %v", namespace.Name, failure))
		}
		if fault.Of(failure, "").Kind != fault.Person {
			err = cmp.Or(err, failure)
		}
	}
	return problems, err
}

// issuedData is nil until the Secret holds a pair that was issued for this Certificate, so that no other Secret can be copied by naming it.
func issuedData(ctx context.Context, reader work.Reader, certificate *certmanager.Certificate) (map[string][]byte, error) {
	secret, err := reader.Secret(ctx, certificate.Namespace, certificate.Spec.SecretName)
	if secret == nil || tlssecret.CertificateName(secret) != certificate.Name {
		return nil, err
	}
	if held, err := tlssecret.Read(secret); err == nil && !held.Stamp.Temporary {
		return copiedData(secret), nil
	}
	return nil, nil
}

func (c *copier) write(ctx context.Context, reader work.Reader, source, target work.Key, data map[string][]byte) error {
	secret, err := reader.Secret(ctx, target.Namespace, target.Name)
	switch {
	case err != nil:
		return err
	case secret == nil:
		return c.cluster.Create(ctx, &corev1.Secret{Type: corev1.SecretTypeTLS, Data: data, ObjectMeta: metav1.ObjectMeta{
			Namespace: target.Namespace, Name: target.Name, Labels: map[string]string{label: "true"}, Annotations: map[string]string{sourceKey: source.String()},
		}})
	case sourceOf(secret) != source || tlssecret.CertificateName(secret) != "":
		return fault.NeedsPerson(ReasonNotCopied, "its Secret %s is not a copy of this one, and is left as it is", target.Name)
	case bytes.Equal(digest(copiedData(secret)), digest(data)):
		return nil
	}
	next := maps.Clone(data)
	for key, value := range secret.Data {
		if !slices.Contains(copiedKeys, key) {
			next[key] = value
		}
	}
	secret.Data = next
	return c.cluster.Update(ctx, secret)
}
