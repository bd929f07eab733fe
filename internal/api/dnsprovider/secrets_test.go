package dnsprovider

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// fill sets every pointer and map below v, and names every Secret "old".
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[SecretRef]():
		v.Set(reflect.ValueOf(SecretRef{Name: "old"}))
	case v.Type() == reflect.TypeFor[map[string]SecretRef]():
		v.Set(reflect.ValueOf(map[string]SecretRef{"token": {Name: "old"}}))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	}
}

func TestEverySecretOfEveryBackendIsListedAndReplaced(t *testing.T) {
	var spec Spec
	fill(reflect.ValueOf(&spec).Elem())
	spec.ReplaceSecretRefs(func(SecretRef) SecretRef { return SecretRef{Name: "new"} })
	text, err := json.Marshal(spec)
	if err != nil || strings.Contains(string(text), `"old"`) {
		t.Errorf("a reference was not replaced (%v): %s", err, text)
	}
	if listed, all := len(spec.SecretRefs()), strings.Count(string(text), `"name":`); listed != all || all == 0 {
		t.Errorf("%d of %d references are listed", listed, all)
	}
}
