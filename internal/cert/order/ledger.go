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

// Ledger is a State in its Secret.
type Ledger struct {
	State
	// Key is the PEM key that the order is finalized with.
	Key []byte

	cluster *work.Cluster
	secret  *corev1.Secret
}

// SecretName is that of a requester's ledger. It differs for a new object of the same name.
func SecretName(c metav1.Object) string {
	return fmt.Sprintf("%s-order-%s", strings.TrimRight(fmt.Sprintf("%.200s", c.GetName()), ".-"), Digest(c.GetUID())[:8])
}

// Digest is a short hash of plain values.
func Digest(parts ...any) string {
	data, _ := json.Marshal(parts)
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}

// CertificateOf is the Certificate that a ledger's Secret is for.
func CertificateOf(secret client.Object) work.Key {
	return work.Key{Namespace: secret.GetNamespace(), Name: secret.GetAnnotations()[annotation]}
}

// RequesterOf is the kind and name of the object that a ledger's Secret is for.
func RequesterOf(secret client.Object) (kind, name string) {
	if kind, name, found := strings.Cut(secret.GetAnnotations()[requestAnnotation], "/"); found {
		return kind, name
	}
	return certmanager.KindCertificate, CertificateOf(secret).Name
}

// StateOf reads a ledger's Secret. What does not parse counts as empty.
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

// Load reads a requester's ledger, which need not exist yet.
func Load(ctx context.Context, cluster *work.Cluster, c *Requester) (*Ledger, error) {
	l, err := LoadSecret(ctx, cluster, work.Key{Namespace: c.Namespace, Name: SecretName(c)})
	if err == nil && !l.exists() {
		l.secret.Labels, l.secret.Annotations = map[string]string{Label: "true"}, map[string]string{annotation: c.Name}
		if c.Kind != certmanager.KindCertificate {
			l.secret.Annotations = map[string]string{requestAnnotation: c.Kind + "/" + c.Name}
		}
		l.secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Name, UID: c.UID}}
	}
	return l, err
}

// LoadSecret reads the ledger in a Secret.
func LoadSecret(ctx context.Context, cluster *work.Cluster, key work.Key) (*Ledger, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if _, err := cluster.Find(ctx, key, secret); err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", key, err)
	}
	return &Ledger{State: StateOf(secret), Key: secret.Data[corev1.TLSPrivateKeyKey], cluster: cluster, secret: secret}, nil
}

func (l *Ledger) exists() bool { return l.secret.ResourceVersion != "" }

// Deleted is when someone deleted the Secret, or nil.
func (l *Ledger) Deleted() *metav1.Time { return l.secret.DeletionTimestamp }

// Save writes what has changed. An empty ledger has no Secret.
func (l *Ledger) Save(ctx context.Context) (err error) {
	next := l.secret.DeepCopy()
	l.Version = stateVersion
	state, err := json.Marshal(l.State)
	if err != nil {
		return err
	}
	if next.Data = map[string][]byte{stateKey: state}; l.Order == nil {
		l.Key = nil
	} else if l.Key != nil {
		next.Data[corev1.TLSPrivateKeyKey] = l.Key
	}
	next.Finalizers = slices.DeleteFunc(next.Finalizers, func(f string) bool { return f == finalizer })
	if len(l.Challenges)+len(l.PendingCleanup) > 0 {
		next.Finalizers = append(next.Finalizers, finalizer)
	}
	switch {
	case l.empty():
		err = l.remove(ctx, next)
	case !l.exists():
		err = l.cluster.Create(ctx, next)
	case !equality.Semantic.DeepEqual(l.secret, next):
		err = l.cluster.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("recording the order in the Secret %s: %w", next.Name, err)
	}
	l.secret = next
	return nil
}

func (l *Ledger) remove(ctx context.Context, next *corev1.Secret) (err error) {
	if !l.exists() {
		return nil
	}
	if slices.Contains(l.secret.Finalizers, finalizer) {
		err = l.cluster.Update(ctx, next)
	}
	if err == nil {
		err = l.cluster.Delete(ctx, next)
	}
	next.ResourceVersion, next.UID, next.DeletionTimestamp, next.ManagedFields = "", "", nil, nil
	return client.IgnoreNotFound(err)
}
