/* Feeds a generated canceller from buffers of 16-bit I/Q, as an SDR driver delivers them.
 *
 *   cc -O2 -I KERNEL_FOLDER examples/sdr_loop.c KERNEL_FOLDER/canceller.c -o sdr_loop
 *   ./sdr_loop tx.sc16 rx.sc16 residual.sc16 [canceller_image.bin]
 *
 * Files stand in for the radio. The kernel is one generated with --name canceller.
 */
#include <stdio.h>

#include "canceller.h"

enum { BUFFER = 1020 }; /* samples; any size gives the same result */

static canceller_state state;

#ifdef CANCELLER_IMAGE_VALUES
/* Takes the coefficients that `fdgen update` wrote. Between any two buffers will do. */
static int load_image(const char *path)
{
    static int32_t image[CANCELLER_IMAGE_HEADER + CANCELLER_IMAGE_VALUES];
    FILE *file = fopen(path, "rb");
    const int is_whole = file && fread(image, sizeof image, 1, file) == 1;
    if (file) fclose(file);
    return is_whole && image[2] == CANCELLER_IMAGE_LAYOUT && canceller_load(&state, image + CANCELLER_IMAGE_HEADER);
}
#else
static int load_image(const char *path) { return (void)path, 0; }
#endif

int main(int argc, char **argv)
{
    static int16_t tx[2 * BUFFER], rx[2 * BUFFER];
    size_t samples;
    if (argc < 4) return fputs("usage: sdr_loop TX RX RESIDUAL [IMAGE]\n", stderr), 2;

    canceller_init(&state);
    fprintf(stderr, "using the %s path\n", canceller_path_name(canceller_selected(&state)));
    if (argc > 4 && !load_image(argv[4])) return fputs("that is no image of this kernel\n", stderr), 2;

    FILE *sent = fopen(argv[1], "rb"), *received = fopen(argv[2], "rb");
    FILE *cleaned = sent && received ? fopen(argv[3], "wbx") : NULL;
    if (!cleaned) return perror("sdr_loop"), 2;
    while ((samples = fread(tx, 2 * sizeof *tx, BUFFER, sent)) > 0) {
        samples = fread(rx, 2 * sizeof *rx, samples, received);
        canceller_process(&state, tx, rx, rx, samples); /* in place: rx becomes the residual */
        if (fwrite(rx, 2 * sizeof *rx, samples, cleaned) != samples) return perror("sdr_loop"), 2;
    }
    fclose(sent);
    fclose(received);
    return fclose(cleaned) != 0;
}
