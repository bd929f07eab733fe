package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/itchyny/gojq"
)

const (
	filterTimeout    = 5 * time.Second
	maxFilterOutputs = 100_000
)

// filter is a compiled jq program.
type filter struct{ code *gojq.Code }

func compileFilter(program string) (*filter, error) {
	query, err := gojq.Parse(program)
	if err != nil {
		return nil, fmt.Errorf("jqFilter: %w", err)
	}
	code, err := gojq.Compile(query)
	if err != nil {
		return nil, fmt.Errorf("jqFilter: %w", err)
	}
	return &filter{code}, nil
}

// apply gives null for no output, the value for one, and an array for several.
// Keys are sorted, so equal results are equal bytes.
func (f *filter) apply(ctx context.Context, o object) (json.RawMessage, error) {
	var input any
	decoder := json.NewDecoder(bytes.NewReader(o.json))
	decoder.UseNumber()
	if err := decoder.Decode(&input); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, filterTimeout)
	defer cancel()
	var outputs []any
	for run := f.code.RunWithContext(ctx, input); ; {
		value, ok := run.Next()
		if !ok {
			break
		}
		if err, failed := value.(error); failed && o.secret {
			return nil, errors.New("jqFilter failed; the error is not shown, since it may quote the Secret")
		} else if failed {
			return nil, fmt.Errorf("jqFilter: %w", err)
		}
		if outputs = append(outputs, value); len(outputs) > maxFilterOutputs {
			return nil, fmt.Errorf("jqFilter: more than %d outputs", maxFilterOutputs)
		}
	}
	switch len(outputs) {
	case 0:
		return gojq.Marshal(nil)
	case 1:
		return gojq.Marshal(outputs[0])
	}
	return gojq.Marshal(outputs)
}
