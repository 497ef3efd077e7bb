"""The file that EasyBuild loads with --hooks. It only says which concern acts at which step."""

import atexit
import sys
from pathlib import Path
from typing import Any

# EasyBuild loads this file by path, so its siblings are not importable yet.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig

from archstack.eb import bundled_source, patches, placement, provenance, secrecy, source_edits
from hooks import (
    accelerators,
    applications,
    auditing,
    build_only,
    compiler_flags,
    containment,
    dry_runs,
    emulation,
    evidence,
    external_modules,
    failures,
    host_injections,
    host_probes,
    installation,
    known_problems,
    launcher_help,
    launching,
    module_text,
    native_flags,
    parameters,
    prebuilt_base,
    search_defaults,
    search_paths,
    state,
)

parameters.register()
patches.adopt_build_family()
secrecy.keep_out_of_logs()


def start_hook() -> None:
    placement.refuse_other_installpath()
    patches.mend_dry_runs()
    accelerators.set_capabilities()
    patches.make_downloads_atomic()
    patches.list_trees_without_lmod()
    patches.start_shells_through(containment.confine)
    launching.allow_gpu_modules()
    installation.keep_clean_out()
    installation.put_back_abandoned()
    # A signal or a crash skips the hooks that follow an installation.
    atexit.register(installation.end)


def parse_hook(easyconfig: EasyConfig) -> None:
    host_probes.build_own_openssl(easyconfig)
    prebuilt_base.adapt_dependencies(easyconfig)


def pre_easyblock_hook(app: EasyBlock) -> None:
    state.begin(app)
    dry_runs.begin(app)
    installation.begin(app)
    prebuilt_base.replace_host(app)
    compiler_flags.apply(app)
    host_injections.lead_rpath(app)
    evidence.plan_checks(app)
    known_problems.warn(app)
    module_text.allow_any_text(app)


def pre_fetch_hook(app: EasyBlock) -> None:
    if licence := app.cfg["licence_to_accept"]:
        app.check_accepted_eula(more_info=licence)


def post_fetch_hook(app: EasyBlock) -> None:
    provenance.check_commit(app)


def pre_ready_hook(app: EasyBlock) -> None:
    if app.build_in_installdir:
        installation.set_previous_aside()


def post_extract_hook(app: EasyBlock) -> None:
    provenance.refuse_stand_in(app)
    bundled_source.copy_to_build_directory(app)


def post_prepare_hook(app: EasyBlock) -> None:
    external_modules.link_with_rpath()
    emulation.prepare(app)
    native_flags.wrap_compilers(app)
    launching.allow_mpi_checks(app)
    launching.export_expected_values(app)
    build_only.keep_cuda_tools_for_checks(app)


def pre_configure_hook(app: EasyBlock) -> None:
    current = state.current()
    if not current.resumed_at:
        source_edits.apply(app)
    if current.steps:
        current.steps.note_edited_source()
    host_probes.configure_for_target(app)
    host_probes.keep_ucx_from_host(app)
    host_probes.keep_open_mpi_from_host(app)
    prebuilt_base.give_clang_the_sysroot(app)


def pre_install_hook(app: EasyBlock) -> None:
    installation.set_previous_aside()


def post_postproc_hook(app: EasyBlock) -> None:
    host_injections.lead_wrapper_rpath(app)
    prebuilt_base.give_clang_the_linkers(app)
    search_paths.tidy(app)


def pre_sanitycheck_hook(app: EasyBlock) -> None:
    evidence.write_launchers(app)


def pre_module_hook(app: EasyBlock) -> None:
    containment.check(app)
    auditing.audit(app)


def module_write_hook(app: EasyBlock, path: str, text: str) -> str:
    first_lines = external_modules.first_module_lines(app) + search_defaults.first_module_lines(text)
    text = first_lines + applications.adapted(app, build_only.without_build_tools(app, text))
    text = launcher_help.with_advice(app, text)
    parts = (compiler_flags, provenance, auditing, host_injections, known_problems, prebuilt_base)
    return text + "".join(part.module_lines(app) for part in parts)


def post_module_hook(app: EasyBlock) -> None:
    installation.commit(app)


def post_easyblock_hook(app: EasyBlock) -> None:
    installation.end()


def pre_run_shell_cmd_hook(command: str | list[str], **details: Any) -> str | None:
    return evidence.adapted_command(command, details["work_dir"])


def post_run_shell_cmd_hook(command: str | list[str], **details: Any) -> None:
    failures.note_command(details, command)
    emulation.refuse_illegal_instruction()


def fail_hook(error: object) -> None:
    failures.report(error)


crash_hook = fail_hook
