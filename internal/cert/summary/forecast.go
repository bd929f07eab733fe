package summary

// Action is what a run would do about a Certificate now.
type Action string

// The actions.
const (
	Keep    Action = "keep"
	Issue   Action = "issue"
	Reissue Action = "reissue"
	// Blocked means that it cannot be issued now, or will not be when it is due.
	Blocked Action = "blocked"
)

// Forecast is what a run would do about one Certificate.
type Forecast struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Action    Action `json:"action"`
	// Reason and Cause say why; both are empty for one that is kept.
	Reason string `json:"reason,omitempty"`
	Cause  string `json:"cause,omitempty"`
}

// Outcome reads "kept", or "issued again, because ...".
func (f Forecast) Outcome() string {
	text := map[Action]string{Keep: "kept", Issue: "issued", Reissue: "issued again", Blocked: "blocked"}[f.Action]
	if f.Cause != "" {
		text += ", because " + f.Cause
	}
	return text
}
