package lab

import (
	"strconv"
	"strings"
)

// Host is a network namespace with no way out, for servers that need their
// usual port or an interface of their own. A user namespace gives the rights
// to set it up, also to one who is not root.
type Host struct {
	// PID is that of a process that does nothing but keep the namespace open.
	PID string
}

// NewHost makes a host that has only loopback.
func NewHost(t T) Host {
	t.Helper()
	return startHost(t, Command{Name: "unshare", Args: []string{"--map-root-user"}})
}

// Neighbour makes a host to which h can be linked.
func (h Host) Neighbour(t T) Host {
	t.Helper()
	return startHost(t, h.Inside(t, Command{Name: "unshare"}))
}

func startHost(t T, unshare Command) Host {
	unshare.Args = append(unshare.Args, "--net", "sh", "-c", "echo inside >&2; exec sleep infinity")
	keeper := Start(t, unshare)
	keeper.AwaitLog(t, "inside")
	h := Host{strconv.Itoa(keeper.PID())}
	h.IP(t, "link set dev lo up")
	return h
}

// Inside is the command as run on the host.
func (h Host) Inside(t T, c Command) Command {
	c.Name, c.Args = "nsenter", append([]string{"--target", h.PID, "--user", "--net", "--preserve-credentials", Tool(t, c.Name)}, c.Args...)
	return c
}

// IP runs commands of the ip program on the host.
func (h Host) IP(t T, commands ...string) {
	t.Helper()
	Output(t, h.Inside(t, Command{Name: "ip", Args: []string{"-batch", "-"}, Stdin: strings.Join(commands, "\n") + "\n"}))
}
