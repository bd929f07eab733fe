package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// maxResultBytes bounds the patch file and the metrics file of a run.
const maxResultBytes = 16 << 20

const (
	contextVariable = "BINDING_CONTEXT_PATH"
	patchVariable   = "KUBERNETES_PATCH_PATH"
	metricsVariable = "METRICS_PATH"
)

// runFunc runs a hook once and applies its results.
type runFunc func(context.Context, *hook, []bindingContext) error

// runner speaks the hook's side of the protocol: files in, files out.
type runner struct {
	api     *cluster
	metrics *hookMetrics
	tmp     string
	environ []string
	timeout time.Duration
}

func (r *runner) run(ctx context.Context, h *hook, contexts []bindingContext) error {
	dir, err := os.MkdirTemp(r.tmp, "run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	variables, err := writeFiles(dir, contexts)
	if err != nil {
		return err
	}
	failure := process{path: h.path, env: slices.Concat(r.environ, variables), timeout: r.timeout, log: h.log}.run(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	patches, patchErr := readResult(dir, patchVariable, parsePatches)
	if failure != nil {
		patches = slices.DeleteFunc(patches, func(p patch) bool { return !p.despiteFailure })
		return errors.Join(failure, r.api.applyAll(ctx, patches))
	}
	samples, metricsErr := readResult(dir, metricsVariable, parseSamples)
	if err := errors.Join(patchErr, metricsErr); err != nil {
		return err
	}
	if err := r.api.applyAll(ctx, patches); err != nil {
		return err
	}
	return r.metrics.record(h.name, samples)
}

// writeFiles makes the files of a run, and returns the variables that name them.
func writeFiles(dir string, contexts []bindingContext) (variables []string, err error) {
	// The last three are never read, but hooks that run under `set -u` may mention them.
	for _, name := range []string{contextVariable, patchVariable, metricsVariable, "VALIDATING_RESPONSE_PATH", "ADMISSION_RESPONSE_PATH", "CONVERSION_RESPONSE_PATH"} {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return nil, err
		}
		if name == contextVariable {
			err = json.NewEncoder(file).Encode(contexts)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		variables = append(variables, name+"="+file.Name())
	}
	return variables, nil
}

func readResult[T any](dir, variable string, parse func([]byte) ([]T, error)) ([]T, error) {
	file, err := os.Open(filepath.Join(dir, variable))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxResultBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxResultBytes {
		return nil, fmt.Errorf("%s holds more than %d MiB", variable, maxResultBytes>>20)
	}
	results, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return results, nil
}
