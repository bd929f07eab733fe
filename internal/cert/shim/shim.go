// Package shim keeps a Certificate for each Secret that an annotated Ingress or Gateway names.
package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

const (
	// ReasonBadConfig means that the certificate annotations or TLS entries of an Ingress or Gateway cannot be used.
	ReasonBadConfig = "BadConfig"
	// ReasonCreated means that a Certificate was made for an Ingress or Gateway.
	ReasonCreated = "CreateCertificate"
	// ReasonUpdated means that a Certificate was changed to follow its Ingress or Gateway.
	ReasonUpdated = "UpdateCertificate"
	// ReasonDeleted means that a Certificate was deleted because its Ingress or Gateway no longer names its Secret.
	ReasonDeleted = "DeleteCertificate"
)

type shim struct {
	kind
	cluster  *work.Cluster
	cache    client.Reader
	needs    *work.Needs
	queue    *work.Queue
	fallback certmanager.IssuerRef
	// tended has the key of each parent that asked at its last pass.
	tended sync.Map
}

// Run works until ctx ends. The cache holds the Certificates; fallback is the issuer for kubernetes.io/tls-acme.
func Run(ctx context.Context, cluster *work.Cluster, cache client.Reader, needs *work.Needs, fallback certmanager.IssuerRef) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, k := range kinds {
		s := &shim{kind: k, cluster: cluster, cache: cache, needs: needs, fallback: fallback}
		s.queue = work.NewQueue(ctx, cluster.Log.With("kind", k.Kind), s.pass)
		wg.Go(s.queue.Wait)
		api := listwatch.API{Groups: []string{k.Group}, Version: k.Version, Resource: k.resource, BuiltIn: k.Kind == "Ingress", Large: true}
		wg.Go(func() { cluster.Follow(ctx, api, cluster.Env.Namespace, s.changed) })
	}
}

func (s *shim) changed(o metav1.Object, _ bool) {
	key := work.Key{Namespace: o.GetNamespace(), Name: o.GetName()}
	if _, tended := s.tended.Load(key); tended || readAnnotations(o.GetAnnotations()).asks() {
		s.tended.Store(key, nil)
		s.queue.Wake(key)
	}
}

func (s *shim) pass(ctx context.Context, key work.Key) (_ time.Time, err error) {
	reader, parent, events := s.needs.Begin(s.cluster, s.queue, key), s.empty(), s.cluster.Env.Events
	if _, err := s.cluster.Find(ctx, key, parent); err != nil {
		return time.Time{}, err
	}
	parent.SetNamespace(key.Namespace)
	parent.SetName(key.Name)
	ref, a := kube.RefTo(s.GroupVersionKind, parent), readAnnotations(parent.GetAnnotations())
	// Certificates outlive the annotation, as with cert-manager, and go with their owner.
	if !a.asks() || parent.GetDeletionTimestamp() != nil {
		s.tended.Delete(key)
		events.SetWarnings(ref, "certificates")
		return time.Time{}, nil
	}
	hosts, passOn := s.read(parent, a)
	wanted, problems := s.wanted(parent, a, hosts, passOn)
	for _, want := range wanted {
		reader.Need(certmanager.KindCertificate, client.ObjectKeyFromObject(want))
		if failure := s.ensure(ctx, ref, want); apierrors.IsInvalid(failure) || errors.As(failure, new(skip)) {
			problems = append(problems, failure)
		} else {
			err = cmp.Or(err, failure)
		}
	}
	var warnings []kube.Warning
	for _, problem := range problems {
		warnings = append(warnings, kube.Warning{Reason: ReasonBadConfig, Message: problem.Error()})
	}
	events.SetWarnings(ref, "certificates", warnings...)
	return time.Time{}, cmp.Or(err, s.prune(ctx, ref, hosts))
}

func (s *shim) wanted(parent client.Object, a annotations, hosts map[string][]string, passOn map[string]string) (wanted []*certmanager.Certificate, problems []error) {
	issuer, err := a.issuer(s.fallback)
	if err != nil {
		return nil, []error{err}
	}
	if len(hosts) == 0 {
		return nil, []error{fmt.Errorf("this %s asks for certificates, but names no TLS Secret of its namespace", s.Kind)}
	}
	maps.DeleteFunc(passOn, func(_, value string) bool { return value == "" })
	labels := maps.Clone(parent.GetLabels())
	// With this label, kubectl apply --prune would take the Certificate for its own.
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "applyset.kubernetes.io/") })
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if name == "" || len(hosts[name]) == 0 {
			problems = append(problems, fmt.Errorf("the TLS entry %q gets no certificate, because it needs both hosts and a Secret's name", name+strings.Join(hosts[name], ",")))
			continue
		}
		spec, err := a.spec(issuer, name, hosts[name])
		if err != nil {
			if problems = append(problems, fmt.Errorf("for the Secret %s: %w", name, err)); !errors.As(err, new(skip)) {
				continue
			}
		}
		wanted = append(wanted, &certmanager.Certificate{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: parent.GetNamespace(), Name: name, Labels: maps.Clone(labels), Annotations: maps.Clone(passOn),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(parent, s.GroupVersionKind)},
		}})
	}
	return wanted, problems
}

func (s *shim) ensure(ctx context.Context, parent kube.Ref, want *certmanager.Certificate) error {
	var have certmanager.Certificate
	found, err := s.cluster.Find(ctx, client.ObjectKeyFromObject(want), &have)
	if err != nil {
		return err
	}
	if !found {
		if err = s.cluster.Create(ctx, want); err == nil {
			s.cluster.Env.Events.Normal(parent, ReasonCreated, "Created the Certificate "+want.Name)
		}
		return err
	}
	// The owner is matched by name, since a restore gives it a new UID.
	owner := metav1.GetControllerOf(&have)
	if owner == nil || owner.Kind != parent.Kind || owner.Name != parent.Name {
		theirs := summary.Certificate{Names: have.Spec.DNSNames}
		lacks := func(name string) bool { return !theirs.Covers(record.Name(name)) }
		if i := slices.IndexFunc(want.Spec.DNSNames, lacks); i >= 0 {
			return skip{fmt.Errorf("the Certificate %s belongs to someone else and lacks %s; use another secretName", have.Name, want.Spec.DNSNames[i])}
		}
		return nil
	}
	next := follow(&have, want)
	if equality.Semantic.DeepEqual(&have, next) {
		return nil
	}
	if err = s.cluster.Patch(ctx, next, client.MergeFrom(&have)); err == nil {
		s.cluster.Env.Events.Normal(parent, ReasonUpdated, "Updated the Certificate "+want.Name)
	}
	return err
}

// follow is have with all that annotations can set taken from want.
func follow(have, want *certmanager.Certificate) *certmanager.Certificate {
	next := have.DeepCopy()
	s, w := &next.Spec, &want.Spec
	s.SecretName, s.CommonName, s.DNSNames, s.IPAddresses, s.EmailAddresses = w.SecretName, w.CommonName, w.DNSNames, w.IPAddresses, w.EmailAddresses
	s.Duration, s.RenewBefore, s.RenewBeforePercentage, s.RevisionHistoryLimit = w.Duration, w.RenewBefore, w.RenewBeforePercentage, w.RevisionHistoryLimit
	s.Subject, s.Usages, s.PrivateKey, s.SecretTemplate = w.Subject, w.Usages, w.PrivateKey, w.SecretTemplate
	if s.IssuerRef.Full() != w.IssuerRef {
		s.IssuerRef = w.IssuerRef
	}
	next.Labels = want.Labels
	for _, key := range passedOn {
		if delete(next.Annotations, key); want.Annotations[key] != "" {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, want.Annotations[key])
		}
	}
	metav1.GetControllerOfNoCopy(next).UID = want.OwnerReferences[0].UID
	return next
}

// prune deletes the parent's Certificates whose Secret it no longer names. The Secrets stay.
func (s *shim) prune(ctx context.Context, parent kube.Ref, hosts map[string][]string) error {
	var list certmanager.CertificateList
	if err := s.cache.List(ctx, &list, client.InNamespace(parent.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range list.Items {
		c := &list.Items[i]
		owner := metav1.GetControllerOfNoCopy(c)
		if _, named := hosts[c.Name]; named || owner == nil || owner.UID != parent.UID {
			continue
		}
		if err := s.cluster.Delete(ctx, c.DeepCopy(), client.Preconditions{UID: &c.UID}); err == nil {
			s.cluster.Env.Events.Normal(parent, ReasonDeleted, "Deleted the Certificate "+c.Name)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
