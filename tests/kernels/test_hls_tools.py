"""What an HLS tool does to a kernel that plain C simulation does not show, modelled from the vendors' manuals."""

import re
import subprocess

import pytest
from model_zoo import random_canceller

import fdgen
from fdgen.codegen import tools

# Leave the kernel with samples in flight, half an image copied, and tx ahead of rx. Then reset it.
DISTURB = """
bool resetting;
static const struct Disturbance {
    Disturbance() {
        hls::stream<k_tx_beat> tx; hls::stream<k_rx_beat> rx; hls::stream<k_residual_beat> residual;
        static int image[FD_COEFFICIENTS];
        bool done;
        for (int n = 0; n < 70; n++) {
            tx.write({{1000 * n, -999}});
            if (n < 69) rx.write({{7, 500 * n}});
            k_hls(tx, rx, residual, image, n >= 66, done);
        }
        resetting = true, k_hls(tx, rx, residual, image, false, done), resetting = false;
    }
} disturbance;
"""
STUBS = """
proc unknown args { puts $args }
source k_hls.tcl
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {target: tmp_path_factory.mktemp(target) for target in ("fpga", "asic")}
    for target, path in made.items():
        model = random_canceller("linear", taps=2, delay=40)
        fdgen.generate(*model, path, weights="loadable", multipliers=2, target=target, envelope="capture")
    return made


def simulate(folder, tool, kernel, bench, scratch, *flags):
    if not (headers := tools.hls_headers(tool, None)):
        pytest.skip("needs the hls extra")
    (scratch / "all.cpp").write_text(kernel + bench)
    subprocess.run(["c++", "-w", *flags, f"-I{headers}", f"-I{folder}", "all.cpp"], cwd=scratch, check=True)
    return subprocess.run([scratch / "a.out"], cwd=folder, capture_output=True, text=True).stdout


def sources(folder):
    return (folder / "k_hls.cpp").read_text(), (folder / "k_hls_tb.cpp").read_text()


def test_vitis_starts_afresh_from_the_statics_that_it_resets(folders, tmp_path, needs):
    needs("c++")
    kernel, bench = sources(folders["fpga"])
    names = re.findall(r"#pragma HLS RESET variable=(\w+)", kernel)
    resets = "".join(re.search(rf"static \S+ ({name} = \w+;)", kernel)[1] for name in names)
    marker = "    // The tool stalls"
    kernel = "extern bool resetting;\n" + kernel.replace(
        marker, f"if (resetting) {{{resets} return;}}\n{marker}"
    )
    # No copy may be under way that nobody has asked for.
    kernel = kernel.replace("done = served;", "done = served; if (request == done && copied != 0) throw 1;")
    assert "PASS hls" in simulate(folders["fpga"], "vitis", kernel, bench + DISTURB, tmp_path)
    assert "served" in names and ".empty()" not in kernel


def test_the_copy_for_cosimulation_passes(folders, tmp_path, needs):
    needs("c++")
    assert "PASS hls" in simulate(folders["fpga"], "vitis", *sources(folders["fpga"]), tmp_path, "-DFD_COSIM")


def test_catapult_drains_although_available_is_always_true(folders, tmp_path, needs):
    needs("c++")
    kernel, bench = sources(folders["asic"])
    as_synthesised = '#include "k_hls.h"\n#define available(n) size() * 0 + 1\n'
    assert "PASS hls" in simulate(folders["asic"], "catapult", as_synthesised + kernel, bench, tmp_path)
    assert "#pragma hls_design top\n#pragma hls_pipeline_init_interval 1\n" in kernel


def test_the_scripts_are_tcl_and_take_their_steps_in_order(folders, needs):
    needs("tclsh")
    vitis, catapult = (
        subprocess.run(["tclsh"], input=STUBS, cwd=path, capture_output=True, text=True).stdout
        for path in folders.values()
    )
    steps = re.findall(r"^(\w+)_design", vitis, re.MULTILINE)
    assert steps == ["csim", "csynth", "cosim", "csim", "csynth", "export"]
    assert "FD_COSIM" not in vitis.split("close_project")[1]
    assert all((folders["fpga"] / name).exists() for name in re.findall(r"add_files (?:-tb )?(\S+)", vitis))
    longest = max(map(int, re.findall(r"static word<\d+> \w+\[(\d+)\]", sources(folders["asic"])[0])))
    assert int(re.search(r"MEM_MAP_THRESHOLD (\d+)", catapult)[1]) > longest and "go extract" in catapult
