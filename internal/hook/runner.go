package hook

import (
	"bufio"
	"bytes"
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

// maxResultBytes limits the patch file and the metrics file of a run.
const maxResultBytes = 16 << 20

// These variables name the files of a run.
const (
	contextVariable    = "BINDING_CONTEXT_PATH"
	patchVariable      = "KUBERNETES_PATCH_PATH"
	metricsVariable    = "METRICS_PATH"
	admissionVariable  = "ADMISSION_RESPONSE_PATH"
	conversionVariable = "CONVERSION_RESPONSE_PATH"
	// validatingVariable names the same file as admissionVariable.
	validatingVariable = "VALIDATING_RESPONSE_PATH"
)

var errInvalidResponse = errors.New("wrote no valid response")

// runFunc runs a hook once and applies its results.
type runFunc func(context.Context, *hook, []bindingContext) error

// runner writes a run's input files, runs the hook, and acts on the files that it wrote.
type runner struct {
	api        *cluster
	metrics    *hookMetrics
	tmp        string
	environ    []string
	timeout    time.Duration
	jsonOutput bool
	keepFiles  bool
}

// runOutput says what to do with a run's files. The zero value is for a run from a queue.
type runOutput struct {
	// responseVariable, if set, names a file that the hook must write and parseResponse must accept.
	responseVariable string
	maxResponseBytes int
	parseResponse    func([]byte) error
	// skipPatches is for dry-run requests, which must change nothing.
	skipPatches bool
}

func (r *runner) run(ctx context.Context, h *hook, contexts []bindingContext) error {
	return r.runWithOutput(ctx, h, contexts, runOutput{})
}

func (r *runner) runWithOutput(ctx context.Context, h *hook, contexts []bindingContext, output runOutput) error {
	dir, err := os.MkdirTemp(r.tmp, "run-")
	if err != nil {
		return err
	}
	if !r.keepFiles {
		defer os.RemoveAll(dir)
	}
	variables, err := writeFiles(dir, contexts)
	if err != nil {
		return err
	}
	failure := process{path: h.path, env: slices.Concat(r.environ, variables), timeout: r.timeout, log: h.log, jsonOutput: r.jsonOutput}.run(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure == nil && output.responseVariable != "" {
		failure = output.readResponse(dir)
	}

	patches, patchErr := parseFile(dir, patchVariable, parsePatches)
	if i := slices.IndexFunc(patches, func(p patch) bool { return p.unknownKey != nil }); i >= 0 {
		h.log.Warn("ignoring a key in "+patchVariable, "operation", patches[i].String(), "error", patches[i].unknownKey)
	}
	if output.skipPatches {
		patches = nil
	}
	if failure != nil {
		patches = slices.DeleteFunc(patches, func(p patch) bool { return !p.applyIfHookFails })
		return errors.Join(failure, r.api.applyAll(ctx, patches))
	}
	operations, metricsErr := parseFile(dir, metricsVariable, parseMetricOperations)
	if err := errors.Join(patchErr, metricsErr); err != nil {
		return err
	}
	if err := r.api.applyAll(ctx, patches); err != nil {
		return err
	}
	return r.metrics.record(h.name, operations)
}

func (o runOutput) readResponse(dir string) error {
	text, err := readFile(dir, o.responseVariable, o.maxResponseBytes)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		err = errors.New("the file is empty")
	}
	if err == nil {
		err = o.parseResponse(text)
	}
	if err != nil {
		return fmt.Errorf("%w to %s: %w", errInvalidResponse, o.responseVariable, err)
	}
	return nil
}

// writeFiles makes the files of a run, and returns the variables that name them.
// Every run gets all of them, since a hook under `set -u` may mention any.
func writeFiles(dir string, contexts []bindingContext) (variables []string, err error) {
	for _, name := range []string{contextVariable, patchVariable, metricsVariable, admissionVariable, conversionVariable} {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return nil, err
		}
		if name == contextVariable {
			err = writeContexts(file, contexts)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		variables = append(variables, name+"="+file.Name())
	}
	return append(variables, validatingVariable+"="+filepath.Join(dir, admissionVariable)), nil
}

// writeContexts encodes one context at a time. Encoding the whole array would hold several copies of a long queue in memory.
func writeContexts(file io.Writer, contexts []bindingContext) error {
	out := bufio.NewWriter(file) // Flush reports the first failed write
	_ = out.WriteByte('[')
	for i, c := range contexts {
		text, err := json.Marshal(c)
		if err != nil {
			return err
		}
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(text)
	}
	_, _ = out.WriteString("]\n")
	return out.Flush()
}

// readFile takes a file that the hook has removed for an empty one.
func readFile(dir, variable string, maxBytes int) ([]byte, error) {
	file, err := os.Open(filepath.Join(dir, variable))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s holds more than %d MiB", variable, maxBytes>>20)
	}
	return text, err
}

func parseFile[T any](dir, variable string, parse func([]byte) ([]T, error)) ([]T, error) {
	text, err := readFile(dir, variable, maxResultBytes)
	if err != nil {
		return nil, err
	}
	results, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return results, nil
}
