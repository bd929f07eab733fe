package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/hook"
	"github.com/signpost-dev/signpost/internal/status/render"
)

func queueCommand() *cobra.Command {
	var server string
	var format render.Format
	cmd := &cobra.Command{
		Use:   "queue [list|main]",
		Short: "Show the hooks' queues, and each hook's last run",
		Long: `Asks a running "signpost hooks" or "signpost start" for its queues, and for the
time, duration and error of each hook's last run. "main" leaves out the other
queues. Run it in the hooks' pod, or through kubectl port-forward.`,
		Example:   `  kubectl exec --namespace signpost deployment/signpost-hooks -- signpost queue list`,
		ValidArgs: []string{"list", "main"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := fetchHookStatus(cmd.Context(), cmp.Or(server, localHooksURL(os.Getenv)))
			if err != nil {
				return err
			}
			if slices.Contains(args, "main") {
				status.Queues = slices.DeleteFunc(status.Queues, func(q hook.QueueStatus) bool { return q.Name != "main" })
			}
			if format == "json" || format == "yaml" {
				return render.Write(cmd.OutOrStdout(), format, status, nil)
			}
			return writeHookStatus(cmd.OutOrStdout(), status, time.Now())
		},
	}
	fs := cmd.Flags()
	fs.StringVar(&server, "server", "", "URL of the hooks' HTTP address (default: http://127.0.0.1:9115, or what this pod's variables say)")
	addOutputFlag(fs, &format)
	fs.BoolP("show-empty", "e", false, "has no effect: empty queues are always shown")
	fs.Lookup("show-empty").Hidden = true
	return cmd
}

// localHooksURL is where a process with the same variables listens.
func localHooksURL(getenv func(string) string) string {
	host, port, err := net.SplitHostPort(getenv("SIGNPOST_HTTP_ADDRESS"))
	if err != nil {
		host, port = getenv("SHELL_OPERATOR_LISTEN_ADDRESS"), cmp.Or(getenv("SHELL_OPERATOR_LISTEN_PORT"), "9115")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

func fetchHookStatus(ctx context.Context, server string) (status hook.Status, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server, "/")+hook.StatusPath, nil)
	if err != nil {
		return status, fmt.Errorf("--server: %w", err)
	}
	// No proxy is used, since the server answers only callers in its own pod.
	response, err := (&http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return status, fmt.Errorf("%w; run this in the hooks' pod, or give --server", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return status, fmt.Errorf("%s answered %s: %s", server, response.Status, withoutControls(strings.TrimSpace(string(reason))))
	}
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return status, fmt.Errorf("read the answer of %s: %w", server, err)
	}
	return status, nil
}

func writeHookStatus(out io.Writer, status hook.Status, now time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(withoutControls(cell), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // Flush reports a failed write
	}
	if status.Leading {
		row("QUEUE", "LENGTH", "STATE", "FIRST TASK")
	} else {
		row("This replica is a standby. It answers webhooks, and only the leader has queues.")
	}
	for _, q := range status.Queues {
		state, first := "empty", ""
		if len(q.Tasks) > 0 {
			task := q.Tasks[0]
			state, first = "waiting", strings.TrimSpace(task.Hook+": "+task.Binding+" "+cmp.Or(task.WatchEvent, task.Type))
		}
		if q.Running {
			state = "running"
		}
		row(q.Name, strconv.Itoa(q.Length), state, first)
	}
	_, _ = fmt.Fprintln(table)
	row("HOOK", "LAST RUN", "BINDING", "DURATION", "RESULT", "ERROR")
	for _, h := range status.Hooks {
		run := h.LastRun
		if run == nil {
			row(h.Name, "never", "", "", "", "")
			continue
		}
		took := time.Duration(run.Seconds * float64(time.Second)).Round(time.Millisecond)
		row(h.Name, now.Sub(run.Started).Round(time.Second).String()+" ago", run.Binding, took.String(), run.Result, run.Error)
	}
	return table.Flush()
}

// withoutControls replaces line breaks, tabs and terminal escapes, which a hook's output may have.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
