package order

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	// Label marks the Secrets that hold a State.
	Label = "signpost.dev/order"
	// annotation names the Certificate, since an owner reference can be taken away.
	annotation = "signpost.dev/certificate"
	// requestAnnotation does the same for a requester of another kind, as KIND/NAME.
	requestAnnotation = "signpost.dev/request"
	// finalizer keeps the Secret while it is the only record of a challenge.
	finalizer = "signpost.dev/challenges"
	stateKey  = "state.json"
)

// Progress is a State together with the order Secret that stores it.
type Progress struct {
	State
	// Key is the PEM key that the order is finalized with.
	Key []byte

	cluster *work.Cluster
	secret  *corev1.Secret
}

// SecretName is the name of a requester's order Secret. It differs for a new object of the same name.
func SecretName(c metav1.Object) string {
	return fmt.Sprintf("%s-order-%s", strings.TrimRight(fmt.Sprintf("%.200s", c.GetName()), ".-"), Digest(c.GetUID())[:8])
}

// Digest is a short hash of plain values.
func Digest(parts ...any) string {
	data, _ := json.Marshal(parts)
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}

// CertificateOf is the Certificate that an order Secret is for.
func CertificateOf(secret client.Object) work.Key {
	return work.Key{Namespace: secret.GetNamespace(), Name: secret.GetAnnotations()[annotation]}
}

// RequesterOf is the kind and name of the object that an order Secret is for.
func RequesterOf(secret client.Object) (kind, name string) {
	if kind, name, found := strings.Cut(secret.GetAnnotations()[requestAnnotation], "/"); found {
		return kind, name
	}
	return certmanager.KindCertificate, CertificateOf(secret).Name
}

// StateOf reads an order Secret. What does not parse counts as empty.
func StateOf(secret *corev1.Secret) (s State) {
	if json.Unmarshal(secret.Data[stateKey], &s) != nil || s.Version != stateVersion {
		return State{}
	}
	if len(s.Limits) > pki.MaxNames {
		s.Limits = nil
	}
	for _, list := range []*[]Challenge{&s.Challenges, &s.PendingCleanup} {
		*list = slices.DeleteFunc((*list)[:min(len(*list), 2*pki.MaxNames)], func(c Challenge) bool { return !c.plausible() })
	}
	return s
}

// Load reads a requester's order Secret, which need not exist yet.
func Load(ctx context.Context, cluster *work.Cluster, c *Requester) (*Progress, error) {
	p, err := LoadSecret(ctx, cluster, work.Key{Namespace: c.Namespace, Name: SecretName(c)})
	if err == nil && !p.exists() {
		p.secret.Labels, p.secret.Annotations = map[string]string{Label: "true"}, map[string]string{annotation: c.Name}
		if c.Kind != certmanager.KindCertificate {
			p.secret.Annotations = map[string]string{requestAnnotation: c.Kind + "/" + c.Name}
		}
		p.secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Name, UID: c.UID}}
	}
	return p, err
}

// LoadSecret reads an order Secret by its own name.
func LoadSecret(ctx context.Context, cluster *work.Cluster, key work.Key) (*Progress, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if _, err := cluster.Find(ctx, key, secret); err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", key, err)
	}
	return &Progress{State: StateOf(secret), Key: secret.Data[corev1.TLSPrivateKeyKey], cluster: cluster, secret: secret}, nil
}

func (p *Progress) exists() bool { return p.secret.ResourceVersion != "" }

// Deleted is when someone deleted the Secret, or nil.
func (p *Progress) Deleted() *metav1.Time { return p.secret.DeletionTimestamp }

// Save writes what has changed. If nothing is left to store, it deletes the Secret.
func (p *Progress) Save(ctx context.Context) (err error) {
	next := p.secret.DeepCopy()
	p.Version = stateVersion
	state, err := json.Marshal(p.State)
	if err != nil {
		return err
	}
	if next.Data = map[string][]byte{stateKey: state}; p.Order == nil {
		p.Key = nil
	} else if p.Key != nil {
		next.Data[corev1.TLSPrivateKeyKey] = p.Key
	}
	next.Finalizers = slices.DeleteFunc(next.Finalizers, func(f string) bool { return f == finalizer })
	if len(p.Challenges)+len(p.PendingCleanup) > 0 {
		next.Finalizers = append(next.Finalizers, finalizer)
	}
	switch {
	case p.empty():
		err = p.remove(ctx, next)
	case !p.exists():
		err = p.cluster.Create(ctx, next)
	case !equality.Semantic.DeepEqual(p.secret, next):
		err = p.cluster.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("recording the order in the Secret %s: %w", next.Name, err)
	}
	p.secret = next
	return nil
}

func (p *Progress) remove(ctx context.Context, next *corev1.Secret) (err error) {
	if !p.exists() {
		return nil
	}
	if slices.Contains(p.secret.Finalizers, finalizer) {
		err = p.cluster.Update(ctx, next)
	}
	if err == nil {
		err = p.cluster.Delete(ctx, next)
	}
	next.ResourceVersion, next.UID, next.DeletionTimestamp, next.ManagedFields = "", "", nil, nil
	return client.IgnoreNotFound(err)
}
