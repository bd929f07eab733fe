package hook

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
)

const nameField = "metadata.name"

// scope says which objects of a kind a binding is about. Its lists are sorted, so that equal scopes can share a watch.
type scope struct {
	labels string
	// fields has one selector for each watch, since a selector can hold only one name.
	fields []string
	// namespaces is empty for all.
	namespaces []string
	// namespaceLabels, unless empty, narrows the namespaces to those that match it.
	namespaceLabels string
}

type scopeSpec struct {
	NameSelector  nameSelector          `json:"nameSelector"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	FieldSelector struct {
		MatchExpressions []fieldExpression `json:"matchExpressions"`
	} `json:"fieldSelector"`
	Namespace struct {
		NameSelector  nameSelector          `json:"nameSelector"`
		LabelSelector *metav1.LabelSelector `json:"labelSelector"`
	} `json:"namespace"`
}

type fieldExpression struct {
	Field    string `json:"field"`
	Operator string `json:"operator"`
	Value    string `json:"value"`
}

// nameSelector is {matchNames: [...]}, or the bare list that shell-operator's examples show.
type nameSelector struct{ names []string }

func (s *nameSelector) UnmarshalJSON(data []byte) (err error) {
	var text struct {
		MatchNames nameList `json:"matchNames"`
	}
	if bytes.HasPrefix(data, []byte("{")) {
		err = decodeStrict(data, &text)
	} else {
		err = text.MatchNames.UnmarshalJSON(data)
	}
	s.names = slices.Compact(slices.Sorted(slices.Values(text.MatchNames)))
	return err
}

func (t scopeSpec) scope() (s scope, err error) {
	s.namespaces = t.Namespace.NameSelector.names
	for _, name := range s.namespaces {
		// An unset variable in a script must not widen the binding to all namespaces.
		if len(validation.IsDNS1123Label(name)) > 0 {
			return s, fmt.Errorf("namespace.nameSelector: %q is not a namespace's name", name)
		}
	}
	if s.labels, err = labelSelector(t.LabelSelector); err != nil {
		return s, fmt.Errorf("labelSelector: %w", err)
	}
	if s.namespaceLabels, err = labelSelector(t.Namespace.LabelSelector); err != nil {
		return s, fmt.Errorf("namespace.labelSelector: %w", err)
	}
	s.fields, err = fieldSelectors(t.FieldSelector.MatchExpressions, t.NameSelector.names)
	return s, err
}

func labelSelector(text *metav1.LabelSelector) (string, error) {
	if text == nil {
		return "", nil
	}
	selector, err := metav1.LabelSelectorAsSelector(text)
	if err != nil {
		return "", err
	}
	return selector.String(), nil
}

func fieldSelectors(expressions []fieldExpression, names []string) ([]string, error) {
	var terms []fields.Selector
	for _, e := range expressions {
		switch {
		case e.Field == "":
			return nil, errors.New("fieldSelector: field is required")
		case e.Field == nameField && len(names) > 0:
			return nil, errors.New("use either nameSelector or a fieldSelector on metadata.name, not both")
		case e.Operator == "Equals" || e.Operator == "=" || e.Operator == "==":
			terms = append(terms, fields.OneTermEqualSelector(e.Field, e.Value))
		case e.Operator == "NotEquals" || e.Operator == "!=":
			terms = append(terms, fields.OneTermNotEqualSelector(e.Field, e.Value))
		default:
			return nil, fmt.Errorf("fieldSelector: operator %q: use Equals or NotEquals", e.Operator)
		}
	}
	if len(names) == 0 {
		return []string{fields.AndSelectors(terms...).String()}, nil
	}
	selectors := make([]string, len(names))
	for i, name := range names {
		if name == "" {
			return nil, errors.New("nameSelector: a name is empty")
		}
		selectors[i] = fields.AndSelectors(append(terms, fields.OneTermEqualSelector(nameField, name))...).String()
	}
	return selectors, nil
}
