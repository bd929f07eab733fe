// Package holds keeps held removals in one ConfigMap, and the approvals of
// `signpost approve` in another, so that the cluster's own access rules decide
// who may approve. Each has one key for each owner.
package holds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/kube"
)

// The ConfigMaps, in the operator's namespace.
const (
	HoldsConfigMap     = "signpost-holds"
	ApprovalsConfigMap = "signpost-approve"
)

const (
	callTimeout = 10 * time.Second
	// maxBytes bounds one owner's holds, so that several fit into a ConfigMap. Longer ones are stored without their names.
	maxBytes = 128 << 10
)

// ownerHolds is the value of one owner's key in HoldsConfigMap.
type ownerHolds struct {
	Owner string       `json:"owner"`
	Holds []guard.Hold `json:"holds"`
}

// Store implements engine.HoldStore.
type Store struct {
	core      coreclient.CoreV1Interface
	Namespace string
}

// NewStore does not call the cluster.
func NewStore(config *rest.Config, namespace string) (*Store, error) {
	config = rest.CopyConfig(config)
	config.Timeout = callTimeout
	core, err := coreclient.NewForConfig(config)
	return &Store{core, namespace}, err
}

// FindOperator returns the namespace of the operator's pods, or "" if none can be seen.
func (s *Store) FindOperator(ctx context.Context) (string, error) {
	pods, err := s.core.Pods("").List(ctx, metav1.ListOptions{LabelSelector: kube.OperatorSelector})
	if apierrors.IsForbidden(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("cannot look for the operator: %w", err)
	}
	var namespaces []string
	for _, pod := range pods.Items {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	switch namespaces = slices.Compact(namespaces); len(namespaces) {
	case 0:
		return "", nil
	case 1:
		return namespaces[0], nil
	}
	return "", fmt.Errorf("signpost runs in the namespaces %q; choose one with -n", namespaces)
}

func keyOf(owner string) string {
	return "owner-" + strings.Replace(string(mark.OwnerOf(owner)), "+", "hashed-", 1)
}

// LoadAll returns the holds of every owner that has some. A damaged key gives an error beside the others' holds.
func (s *Store) LoadAll(ctx context.Context) (map[string][]guard.Hold, error) {
	stored, err := s.get(ctx, HoldsConfigMap)
	if err != nil {
		return nil, err
	}
	all := map[string][]guard.Hold{}
	for _, key := range slices.Sorted(maps.Keys(stored.Data)) {
		if holds, damage := decode[ownerHolds](stored, key); damage != nil {
			err = errors.Join(err, damage)
		} else {
			all[holds.Owner] = holds.Holds
		}
	}
	return all, err
}

// Load returns one owner's holds.
func (s *Store) Load(ctx context.Context, owner string) ([]guard.Hold, error) {
	stored, err := s.get(ctx, HoldsConfigMap)
	if err != nil {
		return nil, err
	}
	holds, err := decode[ownerHolds](stored, keyOf(owner))
	return holds.Holds, err
}

// Save stores what differs between before and after.
func (s *Store) Save(ctx context.Context, owner string, before, after []guard.Hold) error {
	return s.edit(ctx, HoldsConfigMap, func(stored *corev1.ConfigMap) error {
		holds, err := decode[ownerHolds](stored, keyOf(owner))
		if err != nil {
			return err
		}
		if holds.Owner, holds.Holds = owner, merge(holds.Holds, before, after); len(holds.Holds) == 0 {
			delete(stored.Data, keyOf(owner))
			return nil
		}
		stored.Data[keyOf(owner)], err = encode(holds)
		return err
	})
}

// merge applies the difference between before and after to stored, which another install with the same owner may have changed.
func merge(stored, before, after []guard.Hold) []guard.Hold {
	changed := slices.DeleteFunc(slices.Clone(after), func(h guard.Hold) bool { return slices.ContainsFunc(before, h.Equal) })
	ended := slices.DeleteFunc(slices.Clone(before), func(h guard.Hold) bool { return slices.ContainsFunc(after, h.Same) })
	kept := slices.DeleteFunc(stored, func(h guard.Hold) bool {
		return slices.ContainsFunc(changed, h.Same) || slices.ContainsFunc(ended, h.Same)
	})
	return guard.Sorted(append(kept, changed...))
}

// encode leaves out the names of the longest holds until the text fits.
func encode(holds ownerHolds) (string, error) {
	for {
		text, err := json.Marshal(holds)
		longest := &holds.Holds[0]
		for i := range holds.Holds {
			if len(holds.Holds[i].Names) > len(longest.Names) {
				longest = &holds.Holds[i]
			}
		}
		if err != nil || len(text) <= maxBytes || len(longest.Names) == 0 {
			return string(text), err
		}
		longest.Names, longest.Unlisted = nil, len(longest.Names)
	}
}

// Approve leaves an approval for some holds of one owner, in place of that owner's last.
func (s *Store) Approve(ctx context.Context, owner string, holds []guard.Hold) error {
	var ids []string
	for _, h := range holds {
		ids = append(ids, h.ID)
	}
	return s.edit(ctx, ApprovalsConfigMap, func(stored *corev1.ConfigMap) error {
		text, err := json.Marshal(ids)
		stored.Data[keyOf(owner)] = string(text)
		return err
	})
}

// Approved lists the IDs of the holds that were last approved.
func (s *Store) Approved(ctx context.Context, owner string) ([]string, error) {
	stored, err := s.get(ctx, ApprovalsConfigMap)
	if err != nil {
		return nil, err
	}
	return decode[[]string](stored, keyOf(owner))
}

// decode returns the zero value for a key that is missing.
func decode[T any](stored *corev1.ConfigMap, key string) (value T, err error) {
	if text, ok := stored.Data[key]; ok {
		if err = json.Unmarshal([]byte(text), &value); err != nil {
			err = fmt.Errorf("the key %s of the ConfigMap %s/%s is damaged; restore or delete that key: %w", key, stored.Namespace, stored.Name, err)
		}
	}
	return value, err
}

// get returns an empty ConfigMap, with no resource version, for one that does not exist.
func (s *Store) get(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	stored, err := s.core.ConfigMaps(s.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
	}
	return stored, classify(err)
}

func (s *Store) edit(ctx context.Context, name string, change func(*corev1.ConfigMap) error) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		stored, err := s.get(ctx, name)
		if err != nil {
			return err
		}
		before := stored.Data
		stored.Data = map[string]string{}
		maps.Copy(stored.Data, before)
		if err := change(stored); err != nil || maps.Equal(before, stored.Data) {
			return err
		}
		if stored.ResourceVersion == "" {
			_, err = s.core.ConfigMaps(s.Namespace).Create(ctx, stored, metav1.CreateOptions{})
		} else {
			_, err = s.core.ConfigMaps(s.Namespace).Update(ctx, stored, metav1.UpdateOptions{})
		}
		return classify(err)
	})
}

// classify marks a missing right or namespace as needing a person.
func classify(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%w", err)
	}
	return err
}
