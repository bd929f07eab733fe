package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// decodeStrict decodes a JSON document, and refuses unknown keys.
func decodeStrict(document []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	return explainJSONError(decoder.Decode(into))
}

// explainJSONError rewords a decoding error for someone who wrote YAML and knows no Go.
func explainJSONError(err error) error {
	if err == nil {
		return nil
	}
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	field := cmp.Or(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "the value")
	if wrong.Type.Kind() == reflect.String {
		return fmt.Errorf("%s must be text, not of type %s; put the value in quotes", field, wrong.Value)
	}
	return fmt.Errorf("%s cannot be of type %s", field, wrong.Value)
}

// lenientBool is a boolean that may also be written as yes, no, on or off.
type lenientBool bool

func (b *lenientBool) UnmarshalJSON(data []byte) error {
	switch strings.ToLower(string(data)) {
	case `"yes"`, `"y"`, `"on"`:
		data = []byte("true")
	case `"no"`, `"n"`, `"off"`:
		data = []byte("false")
	}
	return json.Unmarshal(data, (*bool)(b))
}

// lenientString is text that may be written without quotes even if it is a whole number.
type lenientString string

func (s *lenientString) UnmarshalJSON(data []byte) error {
	if len(bytes.Trim(data, "0123456789")) == 0 {
		*s = lenientString(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// nameList is a list of names, or one name.
type nameList []string

func (l *nameList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]string)(l))
}
