/* Source files as strings, which the build makes. */
#ifndef FRIT_BASE_EMBEDDED_H
#define FRIT_BASE_EMBEDDED_H

/* The .def files of these names, which exports share with frit. */
extern const char frit_text_of_checksum[], frit_text_of_crew[], frit_text_of_exported[];

/* Those of src/export/templates. */
extern const char frit_text_of_model_h[], frit_text_of_opening_c[], frit_text_of_closing_c[],
    frit_text_of_library_c[], frit_text_of_main_c[];

/* Those of src/backend/dialects. */
extern const char frit_text_of_cuda_cu[], frit_text_of_opencl_cl[];

/* That of src/report. */
extern const char frit_text_of_page_css[];

#endif
