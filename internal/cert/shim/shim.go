// Package shim keeps a Certificate for each Secret that an annotated Ingress, Gateway or ListenerSet names.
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
	// ReasonDeleted means that a Certificate was deleted because its Ingress or Gateway no longer names its Secret, or has set kubernetes.io/tls-acme to false.
	ReasonDeleted = "DeleteCertificate"
)

// maxWarnings bounds the events of one reason on one parent.
const maxWarnings = 10

// Config is what Run works with.
type Config struct {
	Cluster *work.Cluster
	// Cache holds the Certificates.
	Cache client.Reader
	// Needs is told of each change of an Ingress, Gateway or ListenerSet, under that kind.
	Needs *work.Needs
	// DefaultIssuer is the issuer for kubernetes.io/tls-acme.
	DefaultIssuer certmanager.IssuerRef
	// MayHaveName fails, with an error that needs a person, if the tenant rules deny a name to a namespace.
	MayHaveName func(ctx context.Context, namespace string, name record.Name) error
	Unprovable  *Unprovable
}

// shim follows one kind of parent.
type shim struct {
	Config
	kind
	queue  *work.Queue
	routes *routes
	// active has the key of each parent that asked for certificates, or had a warning, at its last pass.
	active sync.Map
	// bursts has a burst by the key of each parent that asks for the names of its routes.
	bursts sync.Map
}

// Run works until ctx ends.
func Run(ctx context.Context, c Config) {
	var wg sync.WaitGroup
	defer wg.Wait()
	routes := newRoutes(ctx, c, &wg)
	for _, k := range kinds {
		s := &shim{Config: c, kind: k, routes: routes}
		s.queue = work.NewQueue(ctx, c.Cluster.Log.With("kind", k.Kind), s.pass)
		wg.Go(s.queue.Wait)
		api := listwatch.API{Groups: []string{k.Group}, Version: k.Version, Resource: k.resource, BuiltIn: k.Kind == kindIngress, Large: true}
		wg.Go(func() { c.Cluster.Follow(ctx, api, c.Cluster.Env.Namespace, s.changed) })
	}
}

func (s *shim) changed(o metav1.Object, _ bool) {
	key, a := work.Key{Namespace: o.GetNamespace(), Name: o.GetName()}, readAnnotations(o.GetAnnotations())
	s.Needs.Changed(s.Kind, key)
	if _, active := s.active.Load(key); active || a.asks() || a.optsOut() || len(a.unused(s.Kind)) > 0 {
		s.active.Store(key, nil)
		s.queue.Wake(key)
	}
}

func (s *shim) pass(ctx context.Context, key work.Key) (again time.Time, err error) {
	reader, parent := s.Needs.Begin(s.Cluster, s.queue, key), s.empty()
	if _, err := s.Cluster.Find(ctx, key, parent); err != nil {
		return again, err
	}
	parent.SetNamespace(key.Namespace)
	parent.SetName(key.Name)
	ref, a := kube.RefTo(s.GroupVersionKind, parent), readAnnotations(parent.GetAnnotations())
	if parent.GetDeletionTimestamp() != nil {
		a = nil // Its Certificates go with it.
	}
	problems := a.unused(s.Kind)
	if !a.asks() {
		if s.bursts.Delete(key); len(problems) == 0 {
			s.active.Delete(key)
		}
		// Certificates outlive the annotation that asked for them, as with cert-manager, unless the parent opts out.
		if s.warn(ref, problems, nil); a.optsOut() {
			err = s.prune(ctx, ref, nil, true)
		}
		return again, err
	}
	asked, fromRoutes := s.read(parent, a), &routeNames{}
	if a.wantsRouteNames() && len(asked.listeners) > 0 {
		if fromRoutes, err = s.routeNames(ctx, reader, parentID{s.Kind, key}, asked); err != nil {
			s.warn(ref, append(problems, fmt.Errorf("the certificates stay as they are, because the names of the routes are not known: %w", err)), nil)
			return again, err
		}
		if end := s.burstEnd(key, fromRoutes); time.Now().Before(end) {
			return end, nil
		}
	}
	wanted, unusable := s.wanted(parent, a, asked, fromRoutes)
	problems = slices.Concat(problems, asked.problems, unusable)
	for _, want := range wanted {
		reader.Need(certmanager.KindCertificate, client.ObjectKeyFromObject(want))
		if failure := s.ensure(ctx, ref, want); apierrors.IsInvalid(failure) || errors.As(failure, new(skip)) {
			problems = append(problems, failure)
		} else {
			err = cmp.Or(err, failure)
		}
	}
	s.warn(ref, problems, fromRoutes.notes, work.WriteWarning(err)...)
	return fromRoutes.again, cmp.Or(err, s.prune(ctx, ref, asked.hosts, false))
}

func (s *shim) warn(parent kube.Ref, problems []error, leftOut []string, warnings ...kube.Warning) {
	for _, problem := range problems[:min(len(problems), maxWarnings)] {
		warnings = append(warnings, kube.Warning{Reason: ReasonBadConfig, Message: problem.Error()})
	}
	for i, message := range leftOut[:min(len(leftOut), maxWarnings)] {
		if more := len(leftOut) - maxWarnings; more > 0 && i == maxWarnings-1 {
			message += fmt.Sprintf(" (and %d more names are left out)", more)
		}
		warnings = append(warnings, kube.Warning{Reason: ReasonNameLeftOut, Message: message})
	}
	s.Cluster.Env.Events.SetWarnings(parent, "certificates", warnings...)
}

func (s *shim) wanted(parent client.Object, a annotations, asked request, fromRoutes *routeNames) (wanted []*certmanager.Certificate, problems []error) {
	issuer, err := a.issuer(s.DefaultIssuer)
	if err != nil {
		return nil, []error{err}
	}
	if len(asked.hosts) == 0 {
		return nil, []error{fmt.Errorf("this %s asks for certificates, but names no TLS Secret of its namespace", s.Kind)}
	}
	if a.is(certmanager.AnnotationTemporary) {
		asked.annotations[certmanager.AnnotationTemporary] = "true"
	}
	labels := maps.Clone(parent.GetLabels())
	// With this label, kubectl apply --prune would take the Certificate for its own.
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "applyset.kubernetes.io/") })
	for _, name := range slices.Sorted(maps.Keys(asked.hosts)) {
		hosts, annotations := slices.Concat(asked.hosts[name], fromRoutes.hosts[name]), maps.Clone(asked.annotations)
		annotations[leftOutKey] = fromRoutes.annotations[name]
		maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
		if len(hosts) == 0 && annotations[leftOutKey] != "" {
			continue // No name is left, so the Certificate keeps the last ones, and goes on trying them.
		}
		if name == "" || len(hosts) == 0 {
			problems = append(problems, fmt.Errorf("the TLS entry %q gets no certificate, because it needs both hosts and a Secret's name", name+strings.Join(hosts, ",")))
			continue
		}
		spec, err := a.spec(issuer, name, hosts)
		if err != nil {
			if problems = append(problems, fmt.Errorf("for the Secret %s: %w", name, err)); !errors.As(err, new(skip)) {
				continue
			}
		}
		wanted = append(wanted, &certmanager.Certificate{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: parent.GetNamespace(), Name: name, Labels: maps.Clone(labels), Annotations: annotations,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(parent, s.GroupVersionKind)},
		}})
	}
	return wanted, problems
}

func (s *shim) ensure(ctx context.Context, parent kube.Ref, want *certmanager.Certificate) error {
	var have certmanager.Certificate
	found, err := s.Cluster.Find(ctx, client.ObjectKeyFromObject(want), &have)
	if err != nil {
		return err
	}
	if !found {
		if err = s.Cluster.Create(ctx, want); err == nil {
			s.Cluster.Env.Events.Normal(parent, ReasonCreated, "Created the Certificate "+want.Name)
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
		if issuer := have.Spec.IssuerRef.Full(); issuer != want.Spec.IssuerRef {
			return skip{fmt.Errorf("the Certificate %s belongs to someone else, so its issuer stays the %s %s; use another secretName", have.Name, issuer.Kind, issuer.Name)}
		}
		return nil
	}
	next := follow(&have, want)
	if equality.Semantic.DeepEqual(&have, next) {
		return nil
	}
	if err = s.Cluster.Patch(ctx, next, client.MergeFrom(&have)); err == nil {
		s.Cluster.Env.Events.Normal(parent, ReasonUpdated, "Updated the Certificate "+want.Name)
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

// prune deletes the parent's Certificates whose Secret is not among hosts. With keepSecrets, even a Secret that its Certificate owns stays.
func (s *shim) prune(ctx context.Context, parent kube.Ref, hosts map[string][]string, keepSecrets bool) error {
	var list certmanager.CertificateList
	if err := s.Cache.List(ctx, &list, client.InNamespace(parent.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range list.Items {
		c := &list.Items[i]
		owner := metav1.GetControllerOfNoCopy(c)
		if _, named := hosts[c.Name]; named || owner == nil || owner.Kind != parent.Kind || owner.Name != parent.Name {
			continue
		}
		if keepSecrets {
			if err := s.releaseSecret(ctx, c); err != nil {
				return err
			}
		}
		if err := s.Cluster.Delete(ctx, c.DeepCopy(), client.Preconditions{UID: &c.UID}); err == nil {
			s.Cluster.Env.Events.Normal(parent, ReasonDeleted, "Deleted the Certificate "+c.Name)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
