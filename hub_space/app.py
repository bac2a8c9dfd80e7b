"""The Space: its layout, and how it is served."""

import os

import gradio as gr
from starlette.middleware import Middleware

import cascabel_metric as cm

import actions
import editor
import limits
import uploads
from actions import PAGE, parts
from guard import Guard

_JOB = {"concurrency_id": "jobs", "concurrency_limit": limits.JOBS_AT_ONCE}
_THEME = gr.themes.Base(
    primary_hue="teal",
    neutral_hue="stone",
    font=["system-ui", "sans-serif"],
    font_mono=["ui-monospace", "monospace"],
).set(
    color_accent="*primary_600",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
    button_primary_background_fill_dark="*primary_700",
)


def _widget(name, markup, value=None, **settings):
    """Its markup is fixed, and its script shows the value, so no visitor's text is a template."""
    script = (PAGE / f"{name}.js").read_text("utf-8")
    return gr.HTML(
        value, html_template=str(markup), js_on_load=script, apply_default_css=False, **settings
    )


def _html(markup="", **settings):
    return gr.HTML(str(markup), apply_default_css=False, **settings)


def _data():
    """The pickers and the options, which three tabs share."""
    hints = {
        "Gold": "The test set",
        "Predictions": "One system, or several to compare",
        "Training": "Optional, to tell unseen spans",
    }
    with gr.Row(elem_id="pickers"):
        pickers = [
            _widget("picker", parts.picker(role, hint, limits), []) for role, hint in hints.items()
        ]
    _html(parts.formats(limits))
    with gr.Accordion("Options", open=False):
        options = gr.Textbox(
            label="How to read the files",
            placeholder="encoding='cp1252', label_map={'MISC': None}",
            info=f"Seldom needed. Any of: {', '.join(uploads.OPTIONS)}.",
        )
        with gr.Row():
            shape = gr.Checkbox(label="Learn what training spans look like (slower)")
            no_text = gr.Checkbox(label="Leave all text out of reports")
    return [*pickers, options], shape, no_text


def _report_tab(data, shape, no_text):
    with gr.Row(elem_classes="controls"):
        analyse = gr.Button("Analyse", variant="primary", scale=0, min_width=140)
        profile = gr.Button("Profile the gold", scale=0)
    example = actions.analyse(None, None, None, "", False, False)
    viewer = _widget("viewer", parts.viewer("Report"), example, elem_id="report")
    analyse.click(actions.analyse, [*data, shape, no_text], viewer, **_JOB)
    profile.click(actions.profile, [*data, shape, no_text], viewer, **_JOB)


def _editor_tab():
    sentence = _widget(
        "editor",
        parts.editor(editor.PRESETS),
        editor.FIRST,
        tags=editor.TAGS,
        presets=editor.PRESETS,
    )
    verdict = _html(actions.judge(editor.FIRST), elem_id="verdict")
    # Requests can overtake each other, so one is sent at a time, with the sentence as it is then.
    sentence.input(
        actions.judge,
        sentence,
        verdict,
        js="() => window.editedSentence()",
        trigger_mode="always_last",
        show_progress="hidden",
    )


def _perturbation_tab(tab, data):
    _html(
        parts.lead(
            "Each perturbation changes one cue that a model may lean on, and keeps the gold spans."
        )
    )
    with gr.Row(elem_classes="controls"):
        number = gr.Number(1, label="Sentence", precision=0, scale=0, container=False, min_width=90)
        preview = gr.Button("Preview this sentence", variant="primary", scale=0, min_width=210)
    perturbed = _html(elem_id="perturbed", min_height=200)
    triggers = [tab.select, preview.click, number.submit]
    gr.on(triggers, actions.perturb, [*data, number], perturbed, trigger_mode="always_last", **_JOB)


def _stress_tab(data, no_text):
    _html(
        parts.lead(
            "Runs a model on the gold and on each perturbation of it, and shows what breaks. Up to "
            f"{limits.STRESS_SENTENCES:,} sentences and {limits.STRESS_TOKENS:,} tokens."
        )
    )
    with gr.Row(elem_classes="controls"):
        model = gr.Dropdown(
            list(limits.MODELS), label="Model", container=False, scale=0, min_width=300
        )
        run = gr.Button("Run the stress test", variant="primary", scale=0, min_width=190)
    viewer = _widget("viewer", parts.viewer("Stress test"), {}, elem_id="stress", min_height=200)
    run.click(actions.stress, [*data, model, no_text], viewer, **_JOB)


def build():
    with gr.Blocks(title="cascabel-metric", analytics_enabled=False) as app:
        _html(parts.header(cm.__version__))
        data, shape, no_text = _data()
        with gr.Tab("Report"):
            _report_tab(data, shape, no_text)
        with gr.Tab("Edit a sentence"):
            _editor_tab()
        with gr.Tab("Perturb") as tab:
            _perturbation_tab(tab, data)
        if limits.MODELS:
            with gr.Tab("Stress-test"):
                _stress_tab(data, no_text)
    return app.queue(max_size=20, api_open=False)


if __name__ == "__main__":
    os.environ["GRADIO_RUN_HISTORY"] = "False"  # not every Gradio 6 takes it as an argument
    # Gradio listens on loopback unless GRADIO_SERVER_NAME is set, as it is on the Hub.
    build().launch(
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        footer_links=[],
        theme=_THEME,
        css_paths=PAGE / "style.css",
        app_kwargs={"middleware": [Middleware(Guard)]},
    )
