#include "report/report.h"

#define GTI_FORMAT(id, name, extension, put) {id, name, extension, put},
static const gti_format formats[] = {
#include "report/formats.def"
    {0}};

const gti_format *gti_format_named(const char *name) {
    for (const gti_format *format = formats; format->put; format++)
        if (strcasecmp(name, format->name) == 0)
            return format;
    return NULL;
}

const gti_format *gti_format_of_file(const char *file) {
    const char *dot = strrchr(file, '.');
    for (const gti_format *format = formats; dot && format->put; format++)
        if (strcasecmp(dot, format->extension) == 0)
            return format;
    return formats;
}

const gti_format *gti_format_by_id(gputime_format id) {
    for (const gti_format *format = formats; format->put; format++)
        if (format->id == id)
            return format;
    return NULL;
}
